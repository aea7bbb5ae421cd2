# A crdtrack config. Copy it, and name the copy with --config or CRDTRACK_CONFIG.
# Lines that start with "#:" are optional. Relative paths start at the config file.
# docs/reference/service.md leads to every key.

database: sqlite:///crdtrack.db  # or postgresql://crdtrack@HOST/crdtrack

streams:
  - name: 4.3.0-0.nightly
    release: "4.3"
    kind: nightly  # nightly, ci or stable
    registry:
      repository: 127.0.0.1:5000/ocp/release
      tags: "4.3.0-0.nightly-*"
      #: auth_file: pull-secret.json  # else $REGISTRY_AUTH_FILE, else anonymous
      #: ca_file: registry-ca.pem
    #: product: openshift
    #: schedule: "*/15 * * * *"  # crontab, in UTC
    # The last shipped build. It turns on the compatibility check.
    #: against: 127.0.0.1:5000/ocp/release:4.2.0
    # Custom resources that each build must not break.
    #: objects: [cluster:prod, saved-objects]
    #: error: [default-added]
    #: warn: [alias-removed]
    #: waivers: waivers.yaml
    #: kubernetes: "1.16"  # for images that state no version

  - name: 4.3.0-0.ci
    release: "4.3"
    kind: ci
    registry:
      repository: 127.0.0.1:5000/ocp/release
      tags: "4.3.0-0.ci-*"

# Builds can also come from git, a release controller, an OLM catalog, bundles or clusters.

# A stream that could not be polled for this long verifies nothing, and makes readiness unknown.
#: stale_after: 6h

# Who owns a CRD, by its name or its group. Bugs are filed in the component.
#: owners:
#:   ingress.operator.openshift.io: ingress
#:   openshiftcontrollermanagers.operator.openshift.io:
#:     operator: openshift-controller-manager
#:     component: openshift-controller-manager

# The API key is in CRDTRACK_BUGZILLA_API_KEY. Give crdtrack an account of its own.
bugzilla:
  url: http://127.0.0.1:8081
  product: OpenShift Container Platform
  release_field: target_milestone  # target_release on Red Hat's Bugzilla
  # Until this is true nothing is written, and `crdtrack plan list` prints what would be.
  write: false
  #: actions: [verify, notify]  # also: file, send_back
  #: components: [OLM]  # write to these only

# In place of Bugzilla, or beside it for the products named here. The token is in CRDTRACK_JIRA_TOKEN.
#: jira:
#:   url: http://127.0.0.1:8082
#:   products: {cnv: CNV}  # alone, it needs only `project: OCPBUGS`
#:   write: false  # and on Cloud, `user`: the address of the token's account

# The last day on which a release needs backports.
#: backports:
#:   end_of_life: {"4.1": 2020-05-05}

# Make a secret with: echo "whsec_$(openssl rand -base64 32)"
#: webhooks:
#:   - url: http://127.0.0.1:9000/hook
#:     secret_env: HOOK_SECRET

# Where people reach the service, for links in comments and messages.
#: public_url: https://crdtrack.example.com

# Let anyone read without signing in. Restricted bugs stay hidden.
#: anonymous_read: false
