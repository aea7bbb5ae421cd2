"""What `oc explain` would print for a CRD, worked out without a cluster."""
