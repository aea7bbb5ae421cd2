"""Running OpenShift's API tests as its own runner does, on the variants that they apply to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from crdtrack.checks.base import CheckInput
from crdtrack.checks.expect.claims import Miss
from crdtrack.checks.expect.examples import cut, explain_path, not_converted, not_evaluated
from crdtrack.checks.expect.expectation import (
    Server,
    judgement_of,
    server_with,
    unproven,
)
from crdtrack.model.history import GATES_UNKNOWN
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.schema.documents import AliasBudget, Unparsable, parse_documents
from crdtrack.schema.edits import PatchError
from crdtrack.schema.objects.admit import Admitted, Resource
from crdtrack.schema.objects.metadata import metadata_of, without_metadata
from crdtrack.schema.objects.values import child, same, shown
from crdtrack.schema.payloads import CUSTOM, Payload

ON_CREATE, ON_UPDATE = "onCreate", "onUpdate"
_OF_BOTH = ("initial", "expected", "expectedError")
_STEPS = {
    ON_CREATE: _OF_BOTH,
    ON_UPDATE: (*_OF_BOTH, "initialCRDPatches", "updated", "expectedStatusError"),
}
_LIKE_A_STEP = ("init", "updat", "exp", "err")
_UNCOMPARED_METADATA = (
    *("name", "generateName", "namespace", "uid", "generation", "resourceVersion", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"),
)
_ALIASED_BYTES_PER_BYTE = 256


class _Stop(Exception):
    """The test is over, and has not passed."""

    def __init__(self, miss: Miss) -> None:
        self.miss = miss


@dataclass(frozen=True, eq=False)
class ApiTest:
    kind: str
    entry: dict[str, Any]
    version: str
    """The suite's. If empty, the test's objects name it."""

    @property
    def title(self) -> str:
        return one_line(str(self.entry.get("name") or ""))

    @property
    def asserted(self) -> object:
        steps = {key: value for key, value in self.entry.items() if key not in ("name", "id")}
        return [self.kind, self.version, steps]

    def object(self, key: str) -> dict[str, Any]:
        """Parsed on first use, since most builds need no test run."""
        text = self.entry.get(key) or ""
        if text not in self._parsed:
            self._parsed[text] = _parse(text, key)
        return self._parsed[text]

    @cached_property
    def _parsed(self) -> dict[str, dict[str, Any]]:
        return {}


def judge_tests(
    tests: Sequence[ApiTest], gates: Sequence[str], slip: str, is_whole: bool, given: CheckInput
) -> Judgement:
    """`slip` says why some of the suite's tests are not run, so the whole of it cannot pass."""
    applies = _applies(gates, given)
    if applies is False:
        message = f"The suite needs {_wanted(gates)}, which is not so in this variant."
        skipped = Finding("gated-off", Severity.WARNING, message)
        return Judgement(Outcome.SKIP, (skipped,), complete=False)
    server = server_with(given.crd, given.kubernetes)
    if refusal := server.refusal:
        return refusal
    if not tests:
        return unproven("test-unfit", slip or "The suite has no tests, so it proves nothing.")
    misses = [
        miss._replace(message=f"{test.title}: {miss.message}") if len(tests) > 1 else miss
        for test in tests
        if (miss := _miss(test, server))
    ]
    if misses and applies is None:
        # Never a failure: a variant that a later build turns out to skip could not turn green.
        doubt = _doubt_about(gates, given)
        return unproven(GATES_UNKNOWN, f"{doubt} If the suite applies: {misses[0].message}")
    if slip and is_whole:
        return judgement_of([*misses, Miss("tests-not-run", slip, in_doubt=True)])
    judgement = judgement_of(misses)
    warnings = (Finding("tests-not-run", Severity.WARNING, slip),) if slip else ()
    return replace(judgement, findings=judgement.findings + warnings)


def _applies(gates: Sequence[str], given: CheckInput) -> bool | None:
    """None if it depends on gates that the target does not state."""
    variant = given.crd.variant
    if given.payload.states_gates or not gates:
        if given.payload.where(gates, variant):
            return True
        if given.payload.unlisted_sets(variant):
            return None
        unlisted = _unlisted(gates, given.payload)
        listed = [gate for gate in gates if gate not in unlisted]
        return None if unlisted and given.payload.where(listed, variant) else False
    needs_one_off = any(gate.startswith("-") for gate in gates)
    if not variant.feature_sets or (CUSTOM in variant.feature_sets and not needs_one_off):
        return True
    return False if variant.feature_sets == (CUSTOM,) else None


def _unlisted(gates: Sequence[str], payload: Payload) -> list[str]:
    """Gates that must be on, and that are misspelt, newer than the build, or retired."""
    known = payload.known_gates
    return [gate for gate in gates if not gate.startswith("-") and gate not in known]


def _doubt_about(gates: Sequence[str], given: CheckInput) -> str:
    payload = given.payload
    if (sets := payload.unlisted_sets(given.crd.variant)) or not payload.states_gates:
        return (
            f"The suite needs {_wanted(gates)}, and nothing says whether that is so in "
            f"{' or '.join(sets) or 'this variant'}; add the FeatureGate manifests as a target."
        )
    gate = _unlisted(gates, payload)[0]
    hint = did_you_mean(gate[:60], sorted(payload.known_gates))
    return (
        f"The suite needs the gate {shown(gate)}, which the FeatureGate manifests list neither as "
        f"enabled nor as disabled{hint or '; correct its name, or use a build that has it.'}"
    )


def _wanted(gates: Sequence[str]) -> str:
    return " and ".join(f"{g[1:]} off" if g.startswith("-") else f"{g} on" for g in gates)


def _miss(test: ApiTest, server: Server) -> Miss | None:
    if test not in server.misses:
        server.misses[test] = _run(test, server)
    return server.misses[test]


def _run(test: ApiTest, server: Server) -> Miss | None:
    try:
        if test.kind == ON_CREATE:
            _run_creation(test, server)
        else:
            _run_update(test, server)
        _require_all_read(test)
    except _Stop as stop:
        return stop.miss
    except RecursionError:
        return _unfit("An object is nested too deeply").miss
    return None


def _require_all_read(test: ApiTest) -> None:
    """A step under a misspelt or misplaced key was never taken."""
    for key, value in test.entry.items():
        if value and key not in _STEPS[test.kind] and key.lower().startswith(_LIKE_A_STEP):
            raise _unfit(f"{shown(key)} is no step of an {test.kind} test")


def _run_creation(test: ApiTest, server: Server) -> None:
    resource = _resource(test, server)
    created = resource.create(_sent(test, "initial"))
    if wanted := test.entry.get("expectedError"):
        _require_refused(created, wanted, "`initial`")
    else:
        _require_expected(test, _fetched(resource, created, "`initial`"))


def _run_update(test: ApiTest, server: Server) -> None:
    resource = _resource(test, server)
    if not (patches := test.entry.get("initialCRDPatches")):
        _update(test, resource, _store_initial(test, resource))
        return
    try:
        loosened = server.patched(patches)
    except PatchError as error:
        # Before a fix there is no rule to take out, but the update can still show the bug.
        unfit = _unfit(f"`initialCRDPatches` does not fit this CRD: {error}")
        try:
            stored = _store_initial(test, resource)
        except _Stop:
            raise unfit from error
        _update(test, resource, stored)
        raise unfit from error
    if refusal := loosened.refusal:
        cause = refusal.findings[0].message.rstrip(".")
        raise _unfit(f"`initialCRDPatches` spoils the CRD. {cause}")
    _update(test, resource, resource.read(_store_initial(test, _resource(test, loosened))))


def _store_initial(test: ApiTest, resource: Resource) -> dict[str, Any]:
    initial = _sent(test, "initial")
    stored = _fetched(resource, resource.create(initial), "`initial`")
    if initial.get("status") is not None:
        written = resource.update_status(stored, initial)
        stored = _fetched(resource, written, "The status of `initial`")
    return stored


def _update(test: ApiTest, resource: Resource, stored: dict[str, Any]) -> None:
    # The runner takes the name and the version from the stored object.
    updated = without_metadata(_sent(test, "updated"), "resourceVersion")
    updated["metadata"]["name"] = stored["metadata"]["name"]
    written = resource.update(stored, updated)
    if wanted := test.entry.get("expectedError"):
        _require_refused(written, wanted, "`updated`")
        return
    stored = _fetched(resource, written, "`updated`")
    if updated.get("status") is not None:
        written = resource.update_status(stored, updated)
        if wanted := test.entry.get("expectedStatusError"):
            _require_refused(written, wanted, "The status of `updated`")
            return
        stored = _fetched(resource, written, "The status of `updated`")
    _require_expected(test, stored)


def _resource(test: ApiTest, server: Server) -> Resource:
    name = test.version or str(test.object("initial").get("apiVersion")).partition("/")[2]
    resource = server.resources.get(name)
    if resource is None and name:
        message = f"The test is for version {name}, which the CRD does not serve."
        raise _Stop(Miss("version-not-served", message, in_doubt=True))
    for key in ("initial", "updated") if test.kind == ON_UPDATE else ("initial",):
        if not (resource and resource.takes(test.object(key))):
            raise _unfit(f"The apiVersion or kind of `{key}` is not this CRD's")
    assert resource
    return resource


def _sent(test: ApiTest, key: str) -> dict[str, Any]:
    obj = test.object(key)
    return obj | {"metadata": metadata_of(obj) | {"generateName": "test-", "namespace": "default"}}


def _parse(text: str, key: str) -> dict[str, Any]:
    try:
        documents = parse_documents(text, AliasBudget(_ALIASED_BYTES_PER_BYTE * len(text)))
    except Unparsable as error:
        raise _unfit(f"`{key}` cannot be read: {error}") from error
    if not (documents and isinstance(documents[0].value, dict)):
        raise _unfit(f"`{key}` holds no object")
    return documents[0].value


def _unfit(cause: str) -> _Stop:
    return _Stop(Miss("test-unfit", f"{cause}.", in_doubt=True))


def _require_judged(written: Admitted, what: str) -> None:
    if not written.served:
        message = f"{what} cannot be written, since the CRD has no status subresource."
        raise _Stop(Miss("no-status-subresource", message, "status"))
    if written.undecided:
        raise _Stop(not_evaluated(written.undecided))


def _fetched(resource: Resource, written: Admitted, what: str) -> dict[str, Any]:
    """The object as it is read back after a write, which must have been accepted."""
    _require_judged(written, what)
    if written.errors:
        message = f"{what} is rejected: {_said(written)}"
        raise _Stop(Miss("example-rejected", message, explain_path(written.errors[0].path)))
    if resource.needs_webhook:
        raise _Stop(not_converted(resource))
    return resource.reread(written.stored)


def _require_refused(written: Admitted, wanted: str, what: str) -> None:
    _require_judged(written, what)
    if not written.errors:
        message = f"{what} is accepted; it should be rejected with: {cut(wanted)}"
        raise _Stop(Miss("example-accepted", message))
    if wanted not in written.message:
        message = f"{what} is rejected with: {_said(written)}; the test expects: {cut(wanted)}"
        is_worded = all(error.server for error in written.errors)
        path = explain_path(written.errors[0].path)
        raise _Stop(Miss("message-differs", message, path, in_doubt=not is_worded))


def _require_expected(test: ApiTest, stored: dict[str, Any]) -> None:
    if test.entry.get("expectedStatusError"):
        raise _unfit("`expectedStatusError` needs an `updated` with a status")
    found, wanted = _compared(stored), _compared(test.object("expected"))
    if not same(found, wanted):
        path, difference = _difference(found, wanted, "")
        message = f"The stored object differs from `expected`: {path} {difference}."
        raise _Stop(Miss("stored-differs", message, explain_path(path)))


def _compared(obj: dict[str, Any]) -> dict[str, Any]:
    return without_metadata(obj | {"metadata": metadata_of(obj)}, *_UNCOMPARED_METADATA)


def _difference(found: Any, wanted: Any, path: str) -> tuple[str, str]:
    """The first place at which two unequal values differ, and how."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        for name in wanted | found:
            if name not in found:
                return child(path, name), f"is missing, and should be {shown(wanted[name])}"
            if name not in wanted:
                return child(path, name), f"is {shown(found[name])}, and should be absent"
            if not same(found[name], wanted[name]):
                return _difference(found[name], wanted[name], child(path, name))
    if isinstance(found, list) and isinstance(wanted, list) and len(found) == len(wanted):
        for index, pair in enumerate(zip(found, wanted, strict=True)):
            if not same(*pair):
                return _difference(*pair, f"{path}[{index}]")
    return path, f"is {shown(found)}, and should be {shown(wanted)}"


def _said(written: Admitted) -> str:
    unworded = (f"{each.path} {each.message}" for each in written.errors if not each.server)
    return cut("; ".join(filter(None, (written.message, *unworded))))
