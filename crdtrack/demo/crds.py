"""Made-up CRDs, and the flaws that the demo gives them."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import yaml

from crdtrack.demo.dumps import Object


class Flaw(Enum):
    PRESERVES_UNKNOWN_FIELDS = auto()
    """The default of v1beta1. It empties `oc explain` on a newer Kubernetes."""
    NO_DESCRIPTION = auto()
    NO_ROOT_TYPE = auto()
    UNTYPED_FIELD = auto()
    NOT_NULLABLE = auto()
    UNGUARDED_RULE = auto()
    """A CEL rule reads an optional field without `has`."""


@dataclass(frozen=True)
class SampleCrd:
    operator: str
    kind: str

    @property
    def plural(self) -> str:
        return f"{self.kind.lower()}s"

    @property
    def group(self) -> str:
        return f"{self.operator}.example.com"

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}"

    @property
    def file_name(self) -> str:
        return f"0000_50_cluster-{self.operator}-operator_00_{self.plural}.crd.yaml"

    def text(self, flaws: Collection[Flaw] = ()) -> bytes:
        return _text(self, frozenset(flaws))

    def manifest(self, flaws: Collection[Flaw] = ()) -> Object:
        spec: Object = {
            "group": self.group,
            "names": {"kind": self.kind, "plural": self.plural},
            "scope": "Cluster",
            "version": "v1",
        }
        if Flaw.PRESERVES_UNKNOWN_FIELDS not in flaws:
            spec["preserveUnknownFields"] = False
        return {
            "apiVersion": "apiextensions.k8s.io/v1beta1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name},
            "spec": spec | {"validation": {"openAPIV3Schema": self._schema(flaws)}},
        }

    def _schema(self, flaws: Collection[Flaw]) -> Object:
        replicas = _field("integer", "How many to run.")
        timeout = _field("string", "How long to wait, such as 30s. Null waits for ever.")
        phase = _field("string", "Pending, Running or Failed.")
        root = _field(
            "object",
            f"{self.kind} is a sample resource, made up for the demo.",
            spec=_field("object", "The state that is wanted.", replicas=replicas, timeout=timeout),
            status=_field("object", "The state that was last seen.", phase=phase),
        )
        if Flaw.NO_DESCRIPTION in flaws:
            del root["description"]
        if Flaw.NO_ROOT_TYPE in flaws:
            del root["type"]
        if Flaw.UNTYPED_FIELD in flaws:
            del replicas["type"]
        if Flaw.NOT_NULLABLE not in flaws:
            timeout["nullable"] = True
        return root


@dataclass(frozen=True)
class RuledCrd(SampleCrd):
    """A CRD of today: v1, with a CEL rule that keeps `timeout` from changing once it is set."""

    def manifest(self, flaws: Collection[Flaw] = ()) -> Object:
        guard = "!has(oldSelf.timeout) || has(self.timeout) && "
        rule = f"{'' if Flaw.UNGUARDED_RULE in flaws else guard}self.timeout == oldSelf.timeout"
        schema = self._schema(flaws)
        schema["properties"]["spec"]["x-kubernetes-validations"] = [
            {"rule": rule, "message": "timeout cannot change once it is set"}
        ]
        old = super().manifest(flaws)
        version = {"name": "v1", "served": True, "storage": True}
        return old | {
            "apiVersion": "apiextensions.k8s.io/v1",
            "spec": {key: old["spec"][key] for key in ("group", "names", "scope")}
            | {"versions": [version | {"schema": {"openAPIV3Schema": schema}}]},
        }


@cache
def _text(crd: SampleCrd, flaws: frozenset[Flaw]) -> bytes:
    """Most builds repeat most CRDs."""
    return yaml.dump(crd.manifest(flaws), Dumper=yaml.CSafeDumper, sort_keys=False).encode()


def _field(of_type: str, description: str, **properties: Object) -> Object:
    field: Object = {"description": description, "type": of_type}
    return field | {"properties": properties} if properties else field


ALERT = SampleCrd("monitoring", "Alert")
CONSOLE = SampleCrd("console", "Console")
FORWARDER = SampleCrd("logging", "Forwarder")
MIRROR = SampleCrd("registry", "Mirror")
POOL = SampleCrd("machines", "Pool")
RECORD = SampleCrd("dns", "Record")
ROLLOUT = SampleCrd("apps", "Rollout")
ROUTER = SampleCrd("ingress", "Router")
SNAPSHOT = SampleCrd("storage", "Snapshot")
TASK = SampleCrd("pipelines", "Task")

IN_RELEASE_IMAGES = (
    *(ALERT, CONSOLE, FORWARDER, MIRROR, POOL, RECORD, ROLLOUT, ROUTER, SNAPSHOT, TASK),
    SampleCrd("auth", "Provider"),
    SampleCrd("machines", "Machine"),
    SampleCrd("monitoring", "Probe"),
    SampleCrd("network", "Tunnel"),
    SampleCrd("scheduler", "Profile"),
    SampleCrd("storage", "Volume"),
)

GATEWAY = RuledCrd("ingress", "Gateway")
"""Alone in a much later release."""

GATEWAY_SUITE = b"""\
name: Gateway
crdName: gateways.ingress.example.com
tests:
  onUpdate:
    - name: Should scale without a timeout
      initial: |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {replicas: 1}}
      updated: &scaled |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {replicas: 2}}
      expected: *scaled
    - name: Should keep its timeout
      initial: |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {timeout: 30s}}
      updated: |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {timeout: 60s}}
      expectedError: timeout cannot change once it is set
"""
"""As its developers keep it, in the format of openshift/api. The first test came with a fix."""

GUEST = SampleCrd("virt", "Guest")
DRAIN = SampleCrd("virt", "Drain")
"""With GUEST, in a layered product's bundles."""

CACHE = SampleCrd("vendor", "Cache")
"""A third party's, installed by OLM."""
