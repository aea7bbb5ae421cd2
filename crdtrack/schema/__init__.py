"""Reading YAML as Kubernetes does, and one CRD model for v1beta1 and v1."""
