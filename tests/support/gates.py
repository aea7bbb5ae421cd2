"""A release's FeatureGate manifests, and the annotations that refer to them."""

import json

HA, CLOUD = "self-managed-high-availability", "ibm-cloud-managed"
PREVIEWS = ["CustomNoUpgrade", "TechPreviewNoUpgrade"]


def annotated(*, gate=None, major=None, feature_set=None, profiles=(HA,), included="true"):
    stated = {"feature-gate": gate, "major-version": major, "feature-set": feature_set}
    annotations = {f"release.openshift.io/{key}": value for key, value in stated.items() if value}
    return annotations | {f"include.release.openshift.io/{name}": included for name in profiles}


def feature_gate(feature_set, *enabled, profile=HA, major="4,5"):
    included = "false-except-for-the-config-operator"
    where = annotated(feature_set=feature_set, major=major, profiles=[profile], included=included)
    manifest = {
        "apiVersion": "config.openshift.io/v1",
        "kind": "FeatureGate",
        "metadata": {"name": "cluster", "annotations": where},
        "status": {"featureGates": [{"enabled": [{"name": name} for name in enabled]}]},
    }
    return json.dumps(manifest).encode()


def gate_manifests(*promoted):
    """`Stable` is on everywhere, and `Preview` only in the tech preview."""
    return {
        "0000_50_api_gates-Default.yaml": feature_gate("Default", "Stable", *promoted),
        "0000_50_api_gates-Preview.yaml": feature_gate("TechPreviewNoUpgrade", "Stable", "Preview"),
    }
