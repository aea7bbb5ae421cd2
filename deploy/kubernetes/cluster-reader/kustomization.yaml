# Lets a stream with `cluster: {in_cluster: true}` read the cluster that crdtrack runs in.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: ServiceAccount, name: crdtrack}
    patch: '[{"op": "replace", "path": "/automountServiceAccountToken", "value": true}]'
