# The config for compose.yaml. docs/reference/service.md leads to every key.
database: postgresql://crdtrack@postgres/crdtrack

streams:
  - name: 4.20.0-0.nightly
    release: "4.20"
    kind: nightly
    registry: {repository: registry.example.com/ocp/release, tags: "4.20.0-0.nightly-*"}

# Lines that start with "#:" are optional.
#: bugzilla:
#:   url: https://bugzilla.example.com
#:   product: OpenShift Container Platform

# The folder `files`, beside this file, appears here.
#: registries:
#:   auth_file: /etc/crdtrack-files/pull-secret.json
