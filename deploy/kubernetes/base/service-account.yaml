apiVersion: v1
kind: ServiceAccount
metadata:
  name: crdtrack
# The cluster-reader component turns this on.
automountServiceAccountToken: false
