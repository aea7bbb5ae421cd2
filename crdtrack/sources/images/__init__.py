"""Container images, whether a registry or an OCI layout holds them."""
