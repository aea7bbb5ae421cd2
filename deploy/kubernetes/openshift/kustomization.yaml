apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - route.yaml
# For a stream with `cluster: {in_cluster: true}`:
#: components:
#:   - ../cluster-reader
