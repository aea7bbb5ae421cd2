# The config for compose.yaml. docs/reference/service.md leads to every key.
database: postgresql://crdtrack@postgres/crdtrack

streams:
  - name: 4.20.0-0.nightly
    release: "4.20"
    kind: nightly
    registry: {repository: registry.example.com/ocp/release, tags: "4.20.0-0.nightly-*"}

# Lines that start with "#:" are optional.
# Jira's token goes in CRDTRACK_JIRA_TOKEN. For `bugzilla`, the key goes in CRDTRACK_BUGZILLA_API_KEY.
#: jira:
#:   url: https://example.atlassian.net
#:   project: OCPBUGS
#:   user: bot@example.com

# The folder `files`, beside this file, appears here.
#: registries:
#:   auth_file: /etc/crdtrack-files/pull-secret.json
