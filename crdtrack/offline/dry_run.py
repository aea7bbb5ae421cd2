"""`admission` as a real server judges it, by writes that are only pretended."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import quote

from crdtrack.checks.admission import CHECK as ADMISSION
from crdtrack.checks.admission import is_spared, spared
from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.compatibility.upgrade import carried_over
from crdtrack.checks.serving.installing import LAST_APPLIED
from crdtrack.model.errors import CrdtrackError, Refused, Unreachable
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.model.text import one_line
from crdtrack.schema import eras
from crdtrack.schema.crd import V1, V1BETA1, Crd
from crdtrack.sources.clusters.connection import Answer, Cluster, open_cluster

# A name that is taken is found out only after everything else has passed.
_ACCEPTED = (200, 201, 409)
_REFUSED = (400, 403, 413, 422)
_SET_BY_A_SERVER = ("uid", "resourceVersion", "selfLink", "managedFields", "deletionTimestamp")
_RULE_COST = re.compile("estimated (?:rule|messageExpression) cost exceeds budget")
_LONGEST_MESSAGE = 600
_TRIES_WHEN_CHANGED = 3


@contextmanager
def dry_run_check(target: str) -> Iterator[Check]:
    """Raises CrdtrackError, before anything is judged, if the cluster cannot be used at all."""
    with open_cluster(target) as cluster:
        # A CRD without a name is invalid, which the server says only to those who may create one.
        api_version = V1 if eras.serves(cluster.kubernetes, V1) else V1BETA1
        cluster.dry_run_create(api_version, {})
        yield ADMISSION._replace(
            behaviour=lambda _: str(cluster.kubernetes),
            judge=_DryRun(cluster).judge,
            settings=cluster.name,
        )


class _DryRun:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._outage: Unreachable | None = None

    def judge(self, given: CheckInput) -> Judgement:
        offline = ADMISSION.judge(CheckInput(given.crd, self._cluster.kubernetes))
        if not eras.serves(self._cluster.kubernetes, given.crd.api_version):
            return offline
        stated = _metadata(given.crd)
        metadata = {key: value for key, value in stated.items() if key not in _SET_BY_A_SERVER}
        crd = Crd(given.crd.document | {"metadata": metadata})
        try:
            answer = self._ask(partial(self._cluster.dry_run_create, crd.api_version, crd.document))
            verdict = _verdict(answer, offline, is_dump=bool(stated.get("uid")))
            may_exist = verdict.outcome is Outcome.PASS and answer.status >= 400
            refusals = self._update_refusals(crd) if may_exist else []
        except CrdtrackError as error:
            finding = Finding("no-answer", Severity.ERROR, f"There is no verdict: {error}.")
            return Judgement(Outcome.ERROR, (finding,), complete=False)
        if refusals:
            return Judgement(Outcome.FAIL, (*refusals, *verdict.findings), complete=False)
        return verdict

    def _update_refusals(self, crd: Crd) -> list[Finding]:
        """Why the CRD could not replace the cluster's own of that name, if it has one."""
        path = f"/apis/{crd.api_version}/customresourcedefinitions/{quote(crd.name, safe='')}"
        for _ in range(_TRIES_WHEN_CHANGED):
            held = self._ask(partial(self._cluster.get, path), or_missing=True)
            if held.status == 404:
                return []
            answer = held
            if held.status == 200:
                update = _as_update(Crd(held.body), crd)
                answer = self._ask(partial(self._cluster.dry_run_update, crd.api_version, update))
            if answer.status == 403 and re.search("cannot (get|update)", answer.message):
                need = "trying its update needs the rights to get and update it"
                raise Refused(f"{self._cluster.name} has this CRD, and {need}")
            if answer.status in _REFUSED:
                listed = _listed(answer) or [("", answer.message)]
                return [_refusal(field, message, of_update=True) for field, message in listed]
            if answer.status != 409:
                return []
        raise Refused(f"the CRD keeps changing in {self._cluster.name}")

    def _ask(self, request: Callable[[], Answer], *, or_missing: bool = False) -> Answer:
        # Waiting out the timeout again for each remaining CRD would take hours.
        if self._outage:
            raise self._outage
        try:
            answer = request()
        except Unreachable as error:
            self._outage = error
            raise
        statuses = _ACCEPTED + _REFUSED + (404,) * or_missing
        expected = "Status" if answer.status >= 400 else "CustomResourceDefinition"
        if answer.status not in statuses or answer.body.get("kind") != expected:
            detail = f" ({_shortened(answer.message)})" if answer.message else ""
            raise Unreachable(f"{self._cluster.name} answered HTTP {answer.status}{detail}")
        return answer


def _as_update(held: Crd, crd: Crd) -> dict[str, Any]:
    """As `kubectl apply` would leave it: what the file does not state, the cluster keeps."""
    metadata = _metadata(held) | _metadata(crd)
    metadata["annotations"] = held.annotations | crd.annotations
    metadata["annotations"].pop(LAST_APPLIED, None)
    spec = crd.document["spec"] | carried_over(held, crd)
    return crd.document | {"metadata": metadata, "spec": spec}


def _metadata(crd: Crd) -> dict[str, Any]:
    metadata = crd.document.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _verdict(answer: Answer, offline: Judgement, *, is_dump: bool) -> Judgement:
    causes = [] if answer.status in _ACCEPTED else _causes(answer, offline, is_dump=is_dump)
    warnings = [
        finding
        for finding in offline.findings
        if finding.severity is Severity.WARNING and not is_spared(finding)
    ]
    warnings += [
        Finding("server-warning", Severity.WARNING, f"The API server warns: {_shortened(text)}")
        for text in answer.warnings
    ]
    findings = sorted(dict.fromkeys(causes + warnings), key=lambda finding: finding.severity)
    refused = any(finding.severity is Severity.ERROR for finding in causes)
    outcome = Outcome.FAIL if refused else Outcome.PASS
    # A refusal does not say which of the server's stages it never reached.
    return Judgement(outcome, tuple(findings), complete=not causes)


def _causes(answer: Answer, offline: Judgement, *, is_dump: bool) -> list[Finding]:
    """Where the offline check agrees, its findings stand: they have rules, and say how to mend."""
    known = [
        finding
        for finding in offline.findings
        if finding.severity is Severity.ERROR or is_spared(finding)
    ]
    listed = _listed(answer)
    if not listed:
        same = {400: "undecodable", 413: "too-large"}.get(answer.status)
        return [each for each in known if each.rule == same] or [_refusal("", answer.message)]
    causes = []
    for field, message in listed:
        refusal = _refusal(field, message)
        if is_dump and _RULE_COST.search(message):
            causes.append(spared(refusal))
        else:
            causes += [each for each in known if each.field == field] or [refusal]
    return causes


def _listed(answer: Answer) -> list[tuple[str, str]]:
    """Each cause's field and message. The server's own order changes from call to call."""
    details = answer.body.get("details")
    causes = details.get("causes") if isinstance(details, dict) else None
    return sorted(
        (str(cause.get("field", "")), str(cause.get("message", "")))
        for cause in (causes if isinstance(causes, list) else ())
        if isinstance(cause, dict)
    )


def _refusal(field: str, message: str, *, of_update: bool = False) -> Finding:
    path = ".".join(re.findall(r"\.properties\[(.*?)\](?=\.|\Z)", field))
    rule, what = ("update-refused", "to update its CRD") if of_update else ("server-refused", "it")
    message = f"The API server refuses {what}: {_shortened(message)}"
    return Finding(rule, Severity.ERROR, message, path, field)


def _shortened(message: str) -> str:
    """The server quotes the whole value first, and says what is wrong with it last."""
    message = one_line(message)
    if len(message) <= _LONGEST_MESSAGE:
        return message
    return f"{message[: _LONGEST_MESSAGE // 4]} ... {message[-_LONGEST_MESSAGE * 3 // 4 :]}"
