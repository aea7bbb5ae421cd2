"""An OpenShift release controller: which builds a stream has, and what went into them."""
