"""From a question and a target's CRDs to the page that `oc explain` would show, or why not."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import find_check
from crdtrack.checks.explain import judge_version, served_versions
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.model.text import did_you_mean
from crdtrack.offline.explain.choice import Question, choose_variant, find_resource
from crdtrack.offline.explain.pages import Client, Page
from crdtrack.offline.explain.published import CUT_FOR, UNPUBLISHED, published
from crdtrack.offline.loaded import LoadedCrd
from crdtrack.schema import decoding, eras
from crdtrack.schema.crd import Crd, Schema
from crdtrack.schema.documents import value_at

_NO_PAGE = ("api-not-served", "no-served-version", "array-unparsable")
"""Rules under which the client prints an error, rather than an empty page."""


@dataclass
class Explanation:
    source: LoadedCrd
    version: str
    path: str
    page: Page | None = None
    causes: list[Finding] = field(default_factory=list)
    """Why there is no page, or no description on it."""
    notes: list[str] = field(default_factory=list)

    @property
    def group(self) -> str:
        return self.source.crd.name.partition(".")[2]

    @property
    def kind(self) -> str:
        return str(value_at(self.source.crd.document, "spec", "names", "kind") or "")


def explain_resource(question: Question, crds: Sequence[LoadedCrd]) -> Explanation:
    files, path = find_resource(question, crds)
    source, notes = choose_variant(question, files)
    name = _version_name(question, source.crd)
    given = CheckInput(source.crd, source.kubernetes, source.kubernetes_assumed)
    judgement = judge_version(name, given)
    if judgement.outcome is Outcome.ERROR:
        raise BadInput(f"{source.file}: {judgement.findings[0].message}")

    result = Explanation(source, name, path, causes=list(judgement.errors), notes=notes)
    if any(cause.rule in _NO_PAGE for cause in result.causes):
        return result
    refusals = find_check("admission").judge(given).errors
    if refusals:
        notes.append(f"the API server would refuse {source.file}: {refusals[0].message}")
    if judgement.complete:
        _turn_to_page(result, question)
    elif not refusals:
        result.page = _client(source, question).page("", UNPUBLISHED)
    return result


def _version_name(question: Question, crd: Crd) -> str:
    served = [version.name for version in served_versions(crd)]
    wanted = question.api_version.rpartition("/")[2]
    if question.api_version and served and wanted not in served:
        raise NotFound(f"{crd.name} does not serve {wanted!r}, only {', '.join(served)}")
    return wanted or next(iter(served), "")


def _client(source: LoadedCrd, question: Question) -> Client:
    change = eras.EXPLAIN_READS_OPENAPI_V3
    return Client(eras.era_of(source.kubernetes, (change,)) == change, question.recursive)


def _turn_to_page(result: Explanation, question: Question) -> None:
    source = result.source
    client = _client(source, question)
    decoded = decoding.decode(source.crd, eras.era_of(source.kubernetes, decoding.CHANGES))
    version = next(each for each in served_versions(decoded) if each.name == result.version)
    name, schema, rest = "", published(version.schema or {}, source.kubernetes), result.path
    while rest:
        fields = client.properties(schema)
        # A field's own name may hold dots, which kubectl cannot reach.
        found = [each for each in fields if f"{rest}.".startswith(f"{each}.")]
        if not found:
            result.causes = [_no_such_field(result, rest, schema, fields)]
            return
        name = max(found, key=len)
        schema, rest = fields[name], rest.removeprefix(name).removeprefix(".")
    result.page = client.page(name, schema)
    if CUT_FOR in schema:
        result.notes.append(f"no fields are listed: {_why_cut(schema, result.path)}")
    if result.path:
        described = any(map(str.strip, result.page.descriptions))
        result.causes = [] if described else [_undescribed(result.path)]


def _no_such_field(
    about: Explanation, rest: str, holder: Schema, fields: dict[str, Schema]
) -> Finding:
    path = about.path
    reached, name = path.removesuffix(rest).removesuffix("."), rest.partition(".")[0]
    if CUT_FOR in holder:
        message = f"`oc explain` finds no field {name!r}: {_why_cut(holder, reached)}"
        return Finding("field-unpublished", Severity.ERROR, message, reached)
    hint = did_you_mean(name, fields)
    if not hint and rest == path and "." in rest:
        hint = f", whose group is {about.group}."  # A mistyped group reads as a path.
    place = reached or "the resource"
    message = f"`oc explain` finds no field {name!r} in {place}{hint or '.'}"
    return Finding("field-missing", Severity.ERROR, message, path)


def _why_cut(schema: Schema, path: str) -> str:
    return f"{path} has `{schema[CUT_FOR]}`, which hides what is in it before Kubernetes 1.27."


def _undescribed(path: str) -> Finding:
    message = f"`oc explain` shows no description: {path} has none; add one."
    return Finding("field-undescribed", Severity.ERROR, message, path)
