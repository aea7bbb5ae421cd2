"""Where manifests come from: files, image layouts and registries."""
