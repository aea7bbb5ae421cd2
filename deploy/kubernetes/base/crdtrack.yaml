# docs/reference/service.md leads to every key. The password is in the Secret named crdtrack.
database: postgresql://crdtrack@postgres.example.com/crdtrack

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

# Each key of the Secret named crdtrack-files is a file in this folder.
#: registries:
#:   auth_file: /etc/crdtrack-files/pull-secret.json

# Behind a Route or an Ingress: its address, and the network that the router connects from.
#: public_url: https://crdtrack.apps.example.com
#: web:
#:   trusted_proxies: [10.128.0.0/14]
