apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: crdtrack
labels:
  - pairs: {app.kubernetes.io/name: crdtrack}
    includeSelectors: true
images:
  - name: crdtrack
    newName: registry.example.com/crdtrack  # Where you pushed the image, and its tag.
    newTag: "1"
resources:
  - service-account.yaml
  - migrate.yaml
  - web.yaml
  - worker.yaml
configMapGenerator:
  - name: crdtrack
    files: [crdtrack.yaml]
patches:
  - path: every-pod.yaml
    target: {kind: Deployment|Job}
