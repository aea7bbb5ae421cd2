"""`objects`: what a CRD does to the custom resources that exist.

Objects can hold secrets. So a finding is worded from the schema alone: of the object it has the
name and, for a pruned field, that field's name. It quotes no value, no map key and nothing that
a rule computed.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from crdtrack.checks.server_view import judge_decoded, schema_field
from crdtrack.model.causes import cause_of
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.objects import NO_OBJECTS, UNREADABLE, Object, ObjectKind, UnreadObjects
from crdtrack.model.results import Finding, Harm, Judgement, Outcome, Severity
from crdtrack.model.text import one_line
from crdtrack.schema import eras
from crdtrack.schema.crd import LIST_TYPE, VALIDATIONS, Crd, Version
from crdtrack.schema.documents import value_at
from crdtrack.schema.objects.admit import Admitted, Resource
from crdtrack.schema.objects.metadata import without_metadata
from crdtrack.schema.objects.survey import Alteration
from crdtrack.schema.objects.values import Invalid, same, shown
from crdtrack.schema.reader import objects_in
from crdtrack.schema.walk import Node, Role

_UNDECIDED = "object-undecided"
_UNEDITABLE = "Ratcheting spares no rule with `oldSelf`: the object can be created, but edits fail."
_LONGEST_NAME = 320
_VERSION = re.compile(r"v\d{1,4}((alpha|beta)\d{1,4})?")
_FIELD_NAME = re.compile(r"[a-z][A-Za-z_]{0,40}(\d{1,3}[A-Za-z_]{0,20})?")
_INDEX = re.compile(r"\[(\d+)\]")
_WITHOUT_VALUES = {
    LIST_TYPE: "must not repeat an item or its key",
    "metadata": "must be valid metadata",
}
"""For the keywords whose messages can quote the object. CEL rules have their own words."""


def kind_of(crd: Crd, old: Crd | None = None) -> ObjectKind:
    """A CRD that is gone has the names of the old one, and serves nothing."""
    spec = (old if old and crd.is_absent else crd).document.get("spec")
    steps = ("group",), ("names", "kind"), ("names", "plural")
    group, kind, plural = (str(value_at(spec, *each) or "") for each in steps)
    return ObjectKind(group, kind, plural, tuple(each.name for each in crd.versions if each.served))


def examine(
    examiners: Sequence["Examiner"], found: Iterable[Object | UnreadObjects], source: str
) -> list[Judgement | None]:
    """Shows each examiner its objects. For each, an error if it may not have seen them all."""
    by_kind = defaultdict(list)
    for examiner in examiners:
        by_kind[examiner.kind.group, examiner.kind.kind].append(examiner)
    unread, is_empty = [], True
    for each in found:
        if isinstance(each, UnreadObjects):
            unread.append(each)
            continue
        for examiner in by_kind.get(_group_and_kind(each), ()):
            examiner.examine(each)
            is_empty = False

    def doubt(kind: ObjectKind) -> Judgement | None:
        if is_empty and not unread:
            return _unknown(NO_OBJECTS, f"{source} holds no object of any CRD that is checked.")
        causes = [each.message for each in unread if each.resource in (None, kind.resource)]
        more = f" ({len(causes) - 1} more could not be read)" * (len(causes) > 1)
        return (
            _unknown(UNREADABLE, f"Objects may be missing: {causes[0]}{more}.") if causes else None
        )

    return [doubt(examiner.kind) for examiner in examiners]


def judge_examples(crd: Crd, kubernetes: KubernetesVersion, examples: str) -> list[Judgement]:
    """Nothing if the bundle has no example for this CRD."""
    if crd.is_absent or not examples.strip():
        return []
    try:
        given = json.loads(examples)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, list | dict):
        return [_unknown("examples-unreadable", "The bundle's `alm-examples` are no JSON list.")]
    examiner = Examiner(crd, kubernetes, of_examples=True)
    each_given = given if isinstance(given, list) else [given]
    examine([examiner], (each for item in each_given for each in objects_in(item)), "")
    return examiner.judgements()


def _group_and_kind(obj: Object) -> tuple[str, str]:
    return str(obj.get("apiVersion")).partition("/")[0], str(obj.get("kind"))


def _unknown(rule: str, message: str) -> Judgement:
    finding = Finding(rule, Severity.ERROR, one_line(message), cause=cause_of(rule, message))
    return Judgement(Outcome.ERROR, (finding,), complete=False)


class Examiner:
    """Judges the objects of one CRD, one at a time, and keeps only the names of those with faults.

    `old` is the CRD that they were written for, if that is known.
    """

    def __init__(
        self,
        crd: Crd,
        kubernetes: KubernetesVersion,
        old: Crd | None = None,
        *,
        of_examples: bool = False,
    ) -> None:
        self.kind = kind_of(crd, old)
        self.examined = 0
        self._crd, self._old, self._kubernetes = crd, old, kubernetes
        self._of_examples = of_examples
        self._resources: dict[str, Resource] = {}
        self._undecodable: Judgement | None = None
        self._faults: dict[Finding, dict[str, None]] = defaultdict(dict)
        self._is_complete = True
        self._finding = lru_cache(4096)(self._new_finding)
        self._altered = lru_cache(4096)(self._of_alteration)

    def examine(self, obj: Object) -> None:
        if not self.examined and not self._crd.is_absent:
            decoding = judge_decoded(self._crd, self._kubernetes, self._prepare)
            self._undecodable = decoding if decoding.outcome is Outcome.ERROR else None
        self.examined += 1
        try:
            faults = [] if self._undecodable else list(self._faults_of(obj))
        except RecursionError:
            faults = [self._finding(_UNDECIDED, "The object is nested too deeply to be judged.")]
        name = _name_of(obj) if faults else ""
        for fault in faults:
            self._faults[fault][name] = None

    def judgements(self, doubt: Judgement | None = None) -> list[Judgement]:
        """A pass, or a failure and an error, or either. `doubt` is what `examine` gave.

        The error stands apart, so that to accept the failure does not make a pass.
        """
        if self._undecodable or not self.examined:
            return list(filter(None, [self._undecodable, doubt]))
        findings = [
            replace(fault, object=name)
            for fault in sorted(self._faults, key=lambda each: (each.path, each.rule, each.message))
            for name in sorted(self._faults[fault])
        ]
        undecided = tuple(each for each in findings if each.rule == _UNDECIDED)
        undecided += doubt.findings if doubt else ()
        decided = tuple(each for each in findings if each.rule != _UNDECIDED)
        if any(each.severity is Severity.ERROR for each in decided):
            failure = Judgement(Outcome.FAIL, decided, self._is_complete)
            return [failure, *([Judgement(Outcome.ERROR, undecided, False)] if undecided else [])]
        outcome = Outcome.ERROR if undecided else Outcome.PASS
        return [Judgement(outcome, undecided + decided, complete=not undecided)]

    def _prepare(self, decoded: Crd) -> Judgement:
        self._crd = decoded
        self._resources = {v.name: Resource(decoded, v, self._kubernetes) for v in decoded.versions}
        return Judgement(Outcome.PASS)

    def _faults_of(self, obj: Object) -> Iterator[Finding]:
        version = str(obj["apiVersion"]).partition("/")[2]
        if version in self.kind.versions:
            yield from self._in_version(obj, version)
        else:
            self._is_complete = False  # Its fields go unjudged, which must not look like a fix.
            yield self._unserved(version)
        resource = self._resources.get(version)
        if self._of_examples or not resource or (storage := resource.stored_as) == version:
            return
        if resource.needs_webhook:
            message = (
                f"A conversion webhook decides what becomes of the object between {version} and "
                f"{storage}, the storage version, so crdtrack cannot tell whether it survives."
            )
            yield self._finding(_UNDECIDED, message, field="spec.conversion.strategy")
        else:
            yield from self._when_stored(obj, version, storage)

    def _unserved(self, version: str) -> Finding:
        name = version if version in self._resources or _VERSION.fullmatch(version) else None
        effect = "no client can read, edit or recreate it in that version"
        message = f"The object's version{f', {name},' if name else ''} is not served, so {effect}."
        if self._crd.is_absent:
            message = "The CRD is gone, so the object is no longer served."
        elif self._of_examples:
            message = f"The version of this entry of `alm-examples` is not served, so {effect}."
        harm = Harm.STORED_DATA if self._crd.is_absent else Harm.EDITS
        return self._finding("object-unserved", message, field="spec.versions", harm=harm)

    def _in_version(self, obj: Object, version: str) -> Iterator[Finding]:
        resource = self._resources[version]
        altered, is_valid = resource.survey(obj)
        yield from self._alterations(obj, version, altered)
        if is_valid:
            return
        created = _recreated(resource, obj)
        has_status = resource.has_status and "status" in obj and not self._of_examples
        restored = resource.update_status(created.stored, obj) if has_status else created
        self._is_complete &= not (created.rules_not_run or restored.rules_not_run)
        in_status = [each for each in restored.errors if each not in created.errors]
        if created.errors:
            # What the status write adds may then only be what the first errors had hidden.
            in_status = [each for each in in_status if each.path.startswith("status")]
        if created.errors or in_status:
            yield from self._refusals(obj, version, created.errors, in_status)
            return
        stored = resource.decode(obj)
        edited = created if self._of_examples else resource.update(stored, obj)
        for error in (each for each in edited.errors if each.rule):
            nodes = self._nodes_to(stored, version, error.path)
            yield self._refusal(error, nodes, version, "object-uneditable", _UNEDITABLE, Harm.EDITS)
        if undecided := created.undecided + restored.undecided + edited.undecided:
            nodes = self._nodes_to(obj, version, undecided[0])
            message = "A rule or pattern here cannot be evaluated, so crdtrack cannot tell."
            yield self._at(nodes[-1], version, _UNDECIDED, message)

    def _refusals(
        self, obj: Object, version: str, errors: list[Invalid], in_status: list[Invalid]
    ) -> Iterator[Finding]:
        resource = self._resources[version]
        stored = resource.decode(obj)
        can_edit = self._of_examples or not resource.update(stored, obj).errors
        harm = Harm.NEW_OBJECTS if can_edit else Harm.EDITS
        for error in errors:
            nodes = self._nodes_to(stored, version, error.path)
            outlook = self._outlook(error, nodes, can_edit)
            yield self._refusal(error, nodes, version, "object-rejected", outlook, harm)
        if not in_status:
            return
        effect = "Ratcheting lets the status stay as it is, but a restore cannot write it again."
        severity, harm = Severity.WARNING, Harm.NEW_OBJECTS
        if not (can_edit or errors) or resource.update_status(stored, obj).errors:
            effect = "Until that is mended, the server refuses updates of the status."
            severity, harm = Severity.ERROR, Harm.EDITS
        for error in in_status:
            nodes = self._nodes_to(stored, version, error.path)
            rule = "object-status-rejected"
            yield self._refusal(error, nodes, version, rule, effect, harm, severity)

    def _refusal(
        self,
        error: Invalid,
        nodes: Sequence[Node],
        version: str,
        rule: str,
        effect: str,
        harm: Harm,
        severity: Severity = Severity.ERROR,
    ) -> Finding:
        message = f"{_reason(error, nodes)} {effect}"
        # A field's own `required` lists its children, and not the field.
        demand = error.rule or (error.keyword != "required" and nodes[-1].schema.get(error.keyword))
        return self._at(nodes[-1], version, rule, message, severity, harm, demand)

    def _outlook(self, error: Invalid, nodes: Sequence[Node], can_edit: bool) -> str:
        if self._of_examples:
            return "The server would refuse this entry of `alm-examples`."
        recreating = "recreating it fails, as a restore or GitOps would"
        if self._kubernetes < eras.RATCHETING and not can_edit:
            return f"There is no ratcheting before Kubernetes 1.30: edits fail, and {recreating}."
        if not can_edit:
            return f"Ratcheting does not help this object: edits fail, and {recreating}."
        kept = _compared_whole(error, nodes).path
        condition = f" while `{kept}` is unchanged" if kept else ""
        return f"Ratcheting (from 1.30) keeps the object editable{condition}, but {recreating}."

    def _when_stored(self, obj: Object, version: str, storage: str) -> Iterator[Finding]:
        """Without a webhook, only `apiVersion` is rewritten."""
        resource = self._resources[storage]
        if version in self.kind.versions:
            obj = self._resources[version].decode(obj)
        obj = obj | {"apiVersion": resource.api_version}
        altered, is_valid = resource.survey(obj)
        yield from self._alterations(obj, storage, altered)
        if is_valid or storage not in self.kind.versions:
            return
        created = _recreated(resource, obj)
        for error in created.errors:
            nodes = self._nodes_to(created.stored, storage, error.path)
            effect = f"That is so in {storage}, the storage version."
            rule, harm = "object-invalid-when-converted", Harm.NEW_OBJECTS
            yield self._refusal(error, nodes, storage, rule, effect, harm, Severity.WARNING)

    def _alterations(
        self, obj: Object, version: str, altered: list[Alteration]
    ) -> Iterator[Finding]:
        is_stored = bool(altered and value_at(obj, "metadata", "uid"))
        found = (self._altered(each, version, is_stored) for each in altered if not each.was_null)
        return filter(None, found)

    def _of_alteration(self, change: Alteration, version: str, is_stored: bool) -> Finding | None:
        holder, node = change.holder.node, change.holder.node.property(change.name)
        old_holder = _counterpart(holder, self._old, version)
        old = old_holder.property(change.name).schema if old_holder else {}
        if not change.is_default:
            is_key = old_holder and old_holder.map_value()
            is_field = old or (_FIELD_NAME.fullmatch(change.name) and not is_key)
            what = "this field, so its value is" if is_field else "some fields here, so they are"
            where = "this entry of `alm-examples`" if self._of_examples else "the object"
            message = f"Version {version} does not declare {what} dropped from {where}."
            named = node._replace(field=holder.field) if is_field else holder
            harm = Harm.NEW_OBJECTS if self._of_examples else Harm.STORED_DATA
            return self._at(named, version, "object-pruned", message, harm=harm)
        default = node.schema["default"]
        # A stored object has been given every default of its own CRD.
        if self._of_examples or (not is_stored and same(old.get("default"), default)):
            return None
        message = f"The object does not set this field, and gets the default {shown(default)}."
        if not (is_stored or self._old):
            message += " --against would tell whether that default is new."
        harm = Harm.STORED_DATA
        return self._at(node, version, "object-defaulted", message, Severity.WARNING, harm, default)

    def _version(self, name: str) -> Version:
        return next(each for each in self._crd.versions if each.name == name)

    def _nodes_to(self, obj: Object, version: str, path: str) -> list[Node]:
        return list(_nodes_along(Node(self._version(version).schema or {}), obj, path))

    def _at(
        self,
        node: Node,
        version: str,
        rule: str,
        message: str,
        severity: Severity = Severity.ERROR,
        harm: Harm | None = None,
        demand: Any = None,
    ) -> Finding:
        """`demand` is what the schema states, in full, since a message may shorten or hide it."""
        field = schema_field(self._crd, self._version(version)) + node.field
        stated = json.dumps(demand, sort_keys=True)
        return self._finding(rule, message, node.path, field, severity, harm, stated)

    def _new_finding(
        self,
        rule: str,
        message: str,
        path: str = "",
        field: str = "",
        severity: Severity = Severity.ERROR,
        harm: Harm | None = None,
        demand: str = "",
    ) -> Finding:
        cause = cause_of(rule, self._crd.name, path, message, demand)
        return Finding(rule, severity, message, path, field, cause=cause, harm=harm)


def _recreated(resource: Resource, obj: Object) -> Admitted:
    """As by a restore, which leaves out the version that the object had."""
    return resource.create(without_metadata(obj, "resourceVersion"))


def _name_of(obj: Object) -> str:
    namespace, name, prefix = (
        text if isinstance(text := value_at(obj, "metadata", key), str) else ""
        for key in ("namespace", "name", "generateName")
    )
    name = name or prefix or "(unnamed)"
    return one_line(f"{namespace}/{name}" if namespace else name)[:_LONGEST_NAME]


def _nodes_along(node: Node, value: Any, path: str) -> Iterator[Node]:
    """The schemas down to a path of the object, as far as the CRD declares it.

    A map's key may hold dots, so the path is matched against the keys that the value has.
    """
    yield node
    if isinstance(value, list):
        if (index := _INDEX.match(path)) and int(index[1]) < len(value) and (item := node.item()):
            yield from _nodes_along(item, value[int(index[1])], path[index.end() :].lstrip("."))
        return
    declared = [*node.schema.get("properties", ()), *node.schema.get("required", ())]
    declared += ["metadata"] * (node.role is Role.ROOT)
    fields = value if isinstance(value, dict) else {}
    names = [n for n in (*declared, *fields) if f"{path}.".startswith((f"{n}.", f"{n}["))]
    if path and (name := max(names, key=len, default=None)) is not None:
        inner = node.property(name) if name in declared else node.map_value()
        if inner:
            yield from _nodes_along(inner, fields.get(name), path[len(name) :].removeprefix("."))


def _reason(error: Invalid, nodes: Sequence[Node]) -> str:
    if error.keyword != VALIDATIONS:
        subject = "It" if nodes[-1].path else "The object"
        if error.keyword == "additionalProperties":
            return f"{subject} must hold no other fields."
        return f"{subject} {_WITHOUT_VALUES.get(error.keyword, error.message)}."
    rules = (rule for node in reversed(nodes) for rule in node.schema.get(VALIDATIONS, ()))
    stated = next((rule.get("message") for rule in rules if rule.get("rule") == error.rule), None)
    words = f": {one_line(stated).rstrip('.')}" if stated else f" `{one_line(error.rule)}`"
    return f"It breaks the rule{words[:300]}."


def _compared_whole(error: Invalid, nodes: Sequence[Node]) -> Node:
    """The value that must stay as it is for ratcheting to excuse the error."""
    for node in nodes[:-1]:
        has_rule = any(each.get("rule") == error.rule for each in node.schema.get(VALIDATIONS, ()))
        if has_rule or (node.item() and node.schema.get(LIST_TYPE) != "map"):
            return node
    return nodes[-2] if error.keyword == "required" and len(nodes) > 1 else nodes[-1]


def _counterpart(node: Node, crd: Crd | None, version: str) -> Node | None:
    """The same place in another CRD, which need not be a valid one."""
    schema = next((v.schema for v in crd.versions if v.name == version), None) if crd else None
    for step in reversed(list(node.lineage())[:-1]):
        keys = {Role.PROPERTY: ("properties", step.name), Role.ITEM: ("items",)}
        schema = value_at(schema, *keys.get(step.role, ("additionalProperties",)))
    if not isinstance(schema, dict):
        return None
    stated = schema.get("properties")
    fields = stated.items() if isinstance(stated, dict) else ()
    return Node(schema | {"properties": {k: v for k, v in fields if isinstance(v, dict)}})
