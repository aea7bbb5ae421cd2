"""Made-up objects of an OpenShift cluster with OLM, and dumps of them."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import yaml

Object = dict[str, Any]

OLM_API = "operators.coreos.com/v1alpha1"
NAMESPACE = "operators"
_UPGRADE_TAKES = timedelta(hours=1)


def timestamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def cluster_version(*reached: tuple[str, datetime], upgrading_to: str | None = None) -> Object:
    """Give each version that the cluster has run and when it got there, oldest first."""
    history: list[Object] = [
        {
            "version": version,
            "state": "Completed",
            "startedTime": timestamp(time - _UPGRADE_TAKES),
            "completionTime": timestamp(time),
        }
        for version, time in reversed(reached)
    ]
    if upgrading_to:
        history.insert(0, {"version": upgrading_to, "state": "Partial", "completionTime": None})
    return {
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterVersion",
        "metadata": {"name": "version"},
        "status": {
            "desired": {"version": history[0]["version"]},
            "history": history,
            "conditions": [{"type": "Progressing", "status": str(bool(upgrading_to))}],
        },
    }


def csv(operator: str, version: str, *owned: Object) -> Object:
    crds = [{"name": crd["metadata"]["name"]} for crd in owned]
    return {
        "apiVersion": OLM_API,
        "kind": "ClusterServiceVersion",
        "metadata": {"name": f"{operator}.v{version}", "namespace": NAMESPACE},
        "spec": {"version": version, "customresourcedefinitions": {"owned": crds}},
        "status": {"phase": "Succeeded"},
    }


def install_plan(for_csv: Object, crds: Sequence[Object], created: datetime) -> Object:
    """A finished plan, with the manifests inline."""
    steps = [
        {
            "resolving": for_csv["metadata"]["name"],
            "resource": {
                "kind": crd["kind"],
                "name": crd["metadata"]["name"],
                "manifest": json.dumps(crd),
            },
            "status": "Created",
        }
        for crd in crds
    ]
    return {
        "apiVersion": OLM_API,
        "kind": "InstallPlan",
        "metadata": {
            "name": f"install-{created:%m%d%H%M%S}",
            "namespace": NAMESPACE,
            "creationTimestamp": timestamp(created),
        },
        "status": {"phase": "Complete", "plan": steps},
    }


def installed(crd: Object, created: datetime) -> Object:
    metadata = crd["metadata"] | {"creationTimestamp": timestamp(created)}
    status = {"conditions": [{"type": "Established", "status": "True"}]}
    return crd | {"metadata": metadata, "status": status}


def dump(*objects: Object, kubernetes: str | None = None) -> bytes:
    """As `oc get -o yaml` prints the objects, then `oc version -o yaml` the server's version."""
    documents: list[Object] = [{"apiVersion": "v1", "items": list(objects), "kind": "List"}]
    if kubernetes:
        documents.append({"serverVersion": {"gitVersion": f"v{kubernetes}"}})
    # Through JSON, so that a shared value is written out rather than as an alias.
    return yaml.dump_all(json.loads(json.dumps(documents)), Dumper=yaml.CSafeDumper).encode()
