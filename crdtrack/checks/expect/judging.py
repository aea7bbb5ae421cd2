"""From claims to a judgement. Absence and doubt are never a pass."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import find_check
from crdtrack.checks.expect.claims import (
    Claim,
    DefinitionClaim,
    ExampleClaim,
    FieldClaim,
    Miss,
    claims_a_presence,
)
from crdtrack.checks.expect.definition import OF_ONE_VERSION, definition_misses
from crdtrack.checks.expect.examples import example_misses
from crdtrack.checks.expect.fields import field_misses
from crdtrack.checks.per_version import merged, schema_field
from crdtrack.checks.recent import remember_last
from crdtrack.checks.server_view import CHANGES, judge_decoded
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import decoding, eras
from crdtrack.schema.crd import Crd, Version
from crdtrack.schema.json_patch import patched
from crdtrack.schema.objects import admit
from crdtrack.schema.objects.values import same

_ADMISSION = find_check("admission")
_CHANGES = (*CHANGES, *admit.CHANGES)
_VARIANTS_REMEMBERED = 6

VERSION = 2 + _ADMISSION.version


def behaviour(kubernetes: KubernetesVersion) -> str:
    return f"{eras.era_of(kubernetes, _CHANGES)}/{_ADMISSION.behaviour(kubernetes)}"


class Server:
    """An API server that has been given one CRD."""

    def __init__(self, written: Crd, kubernetes: KubernetesVersion) -> None:
        self.written = written
        self.kubernetes = kubernetes
        self.misses: WeakKeyDictionary[Any, Miss | None] = WeakKeyDictionary()
        """The outcome of each test that was run here, for as long as the test exists."""
        self._patched: dict[str, Server] = {}

    @cached_property
    def refusal(self) -> Judgement | None:
        """The answer to any claim that holds of a CRD which no server would take."""
        if self.written.is_absent:
            return _ABSENT
        admission = _ADMISSION.judge(CheckInput(self.written, self.kubernetes))
        if not admission.errors:
            return None
        verb = "cannot" if admission.outcome is Outcome.FAIL else "may not"
        return unproven("crd-refused", f"The CRD {verb} be created. {admission.errors[0].message}")

    @cached_property
    def resources(self) -> dict[str, admit.Resource]:
        """By served version. Only for a CRD that is not refused."""
        era = eras.era_of(self.kubernetes, _CHANGES)
        crd = decoding.decode(self.written, eras.era_of(era, decoding.CHANGES))
        return {each.name: admit.Resource(crd, each, era) for each in crd.versions if each.served}

    def patched(self, patches: Any) -> "Server":
        """Raises PatchError. Tests tend to come in runs that share their patches."""
        key = json.dumps(patches)
        if key not in self._patched:
            written = Crd(patched(self.written.document, patches))
            self._patched = {key: Server(written, self.kubernetes)}
        return self._patched[key]


_recent: deque[Server] = deque(maxlen=_VARIANTS_REMEMBERED)


@remember_last(1)
def server_with(written: Crd, kubernetes: KubernetesVersion) -> Server:
    """The variants of a CRD often differ in annotations only, and then share their outcomes."""
    server = Server(written, kubernetes)
    for other in tuple(_recent):
        sides = (each.written.document for each in (server, other))
        essentials = [[side.get("apiVersion"), side.get("spec")] for side in sides]
        if other.kubernetes == kubernetes and same(*essentials):
            server.misses = other.misses
    _recent.append(server)
    return server


def judge(claims: tuple[Claim, ...], version: str, given: CheckInput) -> Judgement:
    if given.crd.is_absent:
        return _ABSENT
    era = eras.era_of(given.kubernetes, _CHANGES)
    judgement = judge_decoded(given.crd, era, partial(_judge_claims, claims, version, era))
    if judgement.outcome is not Outcome.PASS:
        return judgement
    return server_with(given.crd, given.kubernetes).refusal or judgement


def judgement_of(misses: Sequence[Miss]) -> Judgement:
    # A failure is evidence, so a mere doubt beside it must not pass for part of it.
    fails = any(not miss.in_doubt for miss in misses)
    findings = tuple(
        Finding(
            rule, Severity.WARNING if fails and in_doubt else Severity.ERROR, message, path, field
        )
        for rule, message, path, field, in_doubt in misses
    )
    outcome = Outcome.FAIL if fails else Outcome.ERROR if misses else Outcome.PASS
    # An expectation is one claim: it cannot be half true at some path.
    return Judgement(outcome, findings, complete=not misses)


def unproven(rule: str, message: str) -> Judgement:
    return judgement_of([Miss(rule, message, in_doubt=True)])


_ABSENT = unproven("crd-absent", "The CRD is not there, so nothing can be said of it.")


def _judge_claims(
    claims: tuple[Claim, ...], named: str, era: KubernetesVersion, crd: Crd
) -> Judgement:
    found: list[tuple[Version | None, Miss]] = []
    for claim in claims:
        if isinstance(claim, DefinitionClaim) and claim.part not in OF_ONE_VERSION:
            found += [(None, miss) for miss in definition_misses(claim, crd)]
            continue
        name = named or (claim.version if isinstance(claim, ExampleClaim) else "")
        versions = [each for each in crd.versions if each.served and name in ("", each.name)]
        if not versions:
            found.append((None, _not_served(claim, name, crd)))
        found += [(each, miss) for each in versions for miss in _misses(claim, crd, each, era)]

    judgement = judgement_of([miss for _, miss in found])
    findings = merged(
        zip((version for version, _ in found), judgement.findings, strict=True),
        among=[each for each in crd.versions if each.served],
    )
    return replace(judgement, findings=findings)


def _misses(claim: Claim, crd: Crd, version: Version, era: KubernetesVersion) -> Iterator[Miss]:
    if isinstance(claim, DefinitionClaim):
        yield from definition_misses(claim, crd, version.name)
        return
    for miss in _schema_misses(claim, crd, version, era):
        yield miss._replace(field=schema_field(crd, version) + miss.field)


def _schema_misses(
    claim: FieldClaim | ExampleClaim, crd: Crd, version: Version, era: KubernetesVersion
) -> Iterator[Miss]:
    if not version.schema:
        # Without a schema any example is accepted, which is no sign of a fix.
        is_false = claim.exists if isinstance(claim, FieldClaim) else not claims_a_presence(claim)
        message = "There is no schema to hold the claim against; add an `openAPIV3Schema`."
        yield Miss("no-schema", message, in_doubt=not is_false)
    elif isinstance(claim, FieldClaim):
        yield from field_misses(claim, version.schema, prunes=not crd.preserves_unknown_fields)
    else:
        yield from example_misses(claim, crd, version, era)


def _not_served(claim: Claim, name: str, crd: Crd) -> Miss:
    served = ", ".join(each.name for each in crd.versions if each.served)
    message = (
        f"Version {name} is not served, only {served}; serve it, or name another."
        if served
        else "No version is served; set `served: true` on one."
    )
    return Miss("version-not-served", message, "", "spec.versions", not claims_a_presence(claim))
