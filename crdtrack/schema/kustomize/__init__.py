"""Building kustomizations as kustomize 5 does, as far as that can change a CRD."""
