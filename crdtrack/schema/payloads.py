"""Where the cluster-version operator applies each CRD of a release.

A CRD's annotations can ask for feature gates and major versions. The release's FeatureGate
manifests turn those into feature sets and profiles, which is all that the rest of crdtrack knows.
The rules are those of `pkg/manifest/manifest.go` in openshift/library-go.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, OriginKind, ReleaseImage
from crdtrack.model.results import DEFAULT_FEATURE_SET, Variant
from crdtrack.schema.crd import FEATURE_SETS, GATES, PROFILE_PREFIX, Crd
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import objects_in, read_documents

CUSTOM = "CustomNoUpgrade"
"""Its user chooses the gates. Like OpenShift's own tests, we take every gate to be on."""
_MAJORS = "release.openshift.io/major-version"
_USUAL_FEATURE_SETS = (DEFAULT_FEATURE_SET, "DevPreviewNoUpgrade", "OKD", "TechPreviewNoUpgrade")
_KNOWN_FEATURE_SETS = {*_USUAL_FEATURE_SETS, CUSTOM, "IPv6DualStackNoUpgrade", "LatencySensitive"}
_CONFIG_API = re.compile(rb"""apiVersion["']?\s*:\s*["']?config\.openshift\.io/""")
_PROFILE_KEY = re.compile(re.escape(PROFILE_PREFIX.encode()) + rb"""[\w.-]+["']?\s*:""")
_BEFORE_PROFILES_COUNTED = "4.6"
"""Its manifests had begun to name profiles, which its operator did not yet read."""
_KIND = "FeatureGatesOfBuild"


class Conditions(NamedTuple):
    """The gates and major versions that a manifest asks for. A leading `-` means "not"."""

    gates: tuple[str, ...] = ()
    majors: tuple[str, ...] = ()

    @classmethod
    def of(cls, annotations: dict[str, Any]) -> "Conditions":
        if GATES not in annotations and _MAJORS not in annotations:
            return cls()
        # In 4.10 and 4.11 the gate annotation named a feature set: see `Crd.variant`.
        gates = (name for name in _listed(annotations, GATES) if not name.endswith("NoUpgrade"))
        return cls(tuple(gates), _listed(annotations, _MAJORS))

    def allow_gates(self, enabled: Container[str]) -> bool:
        return all((g.removeprefix("-") in enabled) != g.startswith("-") for g in self.gates)

    def allow_major(self, major: int) -> bool:
        if not all(re.fullmatch("-?[0-9]{1,19}", each) for each in self.majors):
            return False
        wanted = {int(each) for each in self.majors if each[0] != "-"}
        barred = {int(each[1:]) for each in self.majors if each[0] == "-"}
        return not wanted & barred and (major in wanted if wanted else major not in barred)


class GateList(NamedTuple):
    """The gates that are on and off in one feature set. No profiles means all."""

    feature_set: str
    profiles: tuple[str, ...]
    enabled: frozenset[str]
    disabled: frozenset[str] = frozenset()


class Payload(NamedTuple):
    """What decides where CRDs are applied. The default knows nothing, and so changes nothing."""

    gate_lists: tuple[GateList, ...] = ()
    major: int | None = None
    is_release: bool = False
    uses_profiles: bool = False

    @classmethod
    def of(cls, files: Sequence[ManifestFile], image: ReleaseImage | None) -> "Payload":
        """Raises BadInput if a FeatureGate manifest is unreadable."""
        if image is None or image.kind is OriginKind.SOURCE:
            return cls(_gate_lists(files, None, None))
        if image.kind is not OriginKind.RELEASE:
            return cls()
        from crdtrack.model.releases import Release

        release = Release.named_by("", image.version)
        major = release.major if release else None
        return cls(
            _gate_lists(files, major, image.version),
            major,
            is_release=True,
            uses_profiles=not (release and release.line == _BEFORE_PROFILES_COUNTED)
            and any(_PROFILE_KEY.search(file.data) for file in files),
        )

    def place(self, crd: Crd) -> list[Crd]:
        """The CRD, annotated with the variants in which it is applied. Empty if there are none."""
        if self.refusal(crd):
            return []
        variants = self.where(Conditions.of(crd.annotations).gates, crd.variant)
        return [crd] if variants is None else [crd.in_variant(each) for each in variants]

    def where(self, gates: Sequence[str], within: Variant) -> list[Variant] | None:
        """The parts of a variant in which all these gates are on, and each `-Gate` is off.

        None if the target has no FeatureGate manifests to tell by.
        """
        if not gates:
            return [within]
        if not self._lists:
            return None
        conditions = Conditions(tuple(gates))
        names = within.feature_sets or sorted(self._feature_sets | {CUSTOM})
        stated = sorted({profile for each in self._lists for profile in each.profiles})
        profiles_by_sets: dict[tuple[str, ...], list[str]] = {}
        for profile in within.profiles or stated or [""]:
            allowed = tuple(name for name in names if self._allows(conditions, name, profile))
            profiles_by_sets.setdefault(allowed, []).append(profile)
        return [
            Variant(
                within.feature_sets if len(allowed) == len(names) else allowed,
                within.profiles if len(profiles_by_sets) == 1 else tuple(profiles),
            )
            for allowed, profiles in profiles_by_sets.items()
            if allowed
        ]

    def refusal(self, crd: Crd) -> str | None:
        """Why no cluster of this release is given the CRD."""
        annotations = crd.annotations
        conditions = Conditions.of(annotations)
        if self.major is not None and not conditions.allow_major(self.major):
            return f"its major-version annotation leaves out {self.major}"
        if self.uses_profiles and not crd.variant.profiles:
            return "it names no cluster profile"
        if self.is_release and FEATURE_SETS in annotations:
            if conditions.gates:
                return "it names both a feature set and a feature gate"
            # The operator trims no spaces here.
            for name in str(annotations[FEATURE_SETS]).split(","):
                if name not in _KNOWN_FEATURE_SETS | self._feature_sets:
                    return f"there is no feature set {name[:60]!r}"
        if self.where(conditions.gates, crd.variant) == []:
            return "no feature set has the gates that it asks for"
        return None

    def undecided(self, crd: Crd) -> Conditions:
        """Those of the CRD's conditions that `place` could not settle."""
        gates, majors = Conditions.of(crd.annotations)
        return Conditions(() if self._lists else gates, majors if self.major is None else ())

    def unlisted_sets(self, variant: Variant) -> list[str]:
        """The variant's feature sets of which no FeatureGate manifest states the gates."""
        names = variant.feature_sets or (DEFAULT_FEATURE_SET,)
        return [name for name in names if name not in self._feature_sets | {CUSTOM}]

    def key_for(self, data: bytes) -> str:
        """Payloads that share this place the CRDs of a file alike."""
        if self == Payload():
            return ""
        lists = sorted((each[:2], sorted(each.enabled)) for each in self.gate_lists)
        is_gated = b"feature-gate" in data or b"\0" in data
        known = sorted(self._feature_sets - _KNOWN_FEATURE_SETS)
        return repr((self.major, self.is_release, self.uses_profiles, known, is_gated and lists))

    @property
    def states_gates(self) -> bool:
        return bool(self.gate_lists)

    @property
    def known_gates(self) -> frozenset[str]:
        return frozenset().union(*(each.enabled | each.disabled for each in self.gate_lists))

    @property
    def _lists(self) -> tuple[GateList, ...]:
        """A release that turns no gate on has them all off."""
        if self.gate_lists or not self.is_release:
            return self.gate_lists
        return tuple(GateList(name, (), frozenset()) for name in _USUAL_FEATURE_SETS)

    @property
    def _feature_sets(self) -> set[str]:
        return {each.feature_set for each in self._lists}

    def _allows(self, conditions: Conditions, feature_set: str, profile: str) -> bool:
        if feature_set == CUSTOM:
            return conditions.allow_gates({gate.removeprefix("-") for gate in conditions.gates})
        lists = [each for each in self._lists if each.feature_set == feature_set]
        own = [each for each in lists if profile in each.profiles or not each.profiles]
        return any(conditions.allow_gates(each.enabled) for each in own or lists)


def _gate_lists(
    files: Iterable[ManifestFile], major: int | None, version: str | None
) -> tuple[GateList, ...]:
    return tuple(
        gate_list
        for file in files
        if b"featureGates" in file.data and _CONFIG_API.search(file.data)
        for document in read_documents(file.data, file.path)
        for value in objects_in(document.value)
        if value.get("kind") == "FeatureGate"
        for gate_list in _lists_of(value, file.path, major, version)
    )


def _lists_of(
    manifest: dict[str, Any], path: str, major: int | None, version: str | None
) -> Iterator[GateList]:
    annotations = Crd(manifest).annotations
    states = value_at(manifest, "status", "featureGates")
    if not states or not (major is None or Conditions.of(annotations).allow_major(major)):
        return
    try:
        state = next((each for each in states if each.get("version") == version), states[0])
        enabled, disabled = (
            frozenset(str(gate["name"]) for gate in state.get(key) or ())
            for key in ("enabled", "disabled")
        )
    except (AttributeError, KeyError, TypeError) as error:
        raise BadInput(f"{path}: status.featureGates is not a list of gates") from error
    # These manifests name their profile with a value other than "true", so as not to be applied.
    profiles = tuple(
        sorted(
            key.removeprefix(PROFILE_PREFIX)
            for key, value in annotations.items()
            if key.startswith(PROFILE_PREFIX) and value != "false"
        )
    )
    in_spec = str(value_at(manifest, "spec", "featureSet") or DEFAULT_FEATURE_SET)
    for name in _listed(annotations, FEATURE_SETS) or (in_spec,):
        yield GateList(name, profiles, enabled, disabled)


def _listed(annotations: dict[str, Any], key: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, str(annotations.get(key) or "").split(","))))


def gates_document(payload: Payload) -> Crd | None:
    """None if the build does not say which gates are on."""
    lists = sorted(
        [name, list(profiles), sorted(on), sorted(off)]
        for name, profiles, on, off in payload.gate_lists
    )
    return Crd({"kind": _KIND, "lists": lists}) if lists else None


def payload_in(stored: Crd | None) -> Payload:
    """Any other document says nothing of gates."""
    lists = stored.document["lists"] if stored and stored.document.get("kind") == _KIND else ()
    return Payload(
        tuple(
            GateList(name, tuple(profiles), frozenset(on), frozenset(off))
            for name, profiles, on, off in lists
        )
    )
