"""From a `RESOURCE.PATH` and a target's CRDs to the page that `oc explain` would show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import find_check
from crdtrack.checks.explain import judge_version, served_versions
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.results import (
    DEFAULT_FEATURE_SET,
    DEFAULT_PROFILE,
    Finding,
    Outcome,
    Severity,
    Variant,
    overlap,
)
from crdtrack.model.text import did_you_mean, listing
from crdtrack.offline.explain.pages import CUT_FOR, UNPUBLISHED, Client, Page, published
from crdtrack.offline.loaded import LoadedCrd
from crdtrack.schema import decoding, eras
from crdtrack.schema.crd import Crd, Schema
from crdtrack.schema.documents import value_at

_NO_PAGE = ("api-not-served", "no-served-version", "array-unparsable")
"""Rules under which the client prints an error, rather than an empty page."""


@dataclass(frozen=True)
class Question:
    resource: str
    """With its field path, if any."""
    api_version: str = ""
    feature_set: str = ""
    profile: str = ""
    recursive: bool = False


def find_resource(question: Question, crds: Sequence[LoadedCrd]) -> tuple[list[LoadedCrd], str]:
    """Every file of the CRD that is meant, and the field path that follows its name."""
    group = question.api_version.rpartition("/")[0]
    word, _, rest = question.resource.removesuffix(".").partition(".")
    named = [each for each in crds if word.lower() in _names(each.crd) + _short_names(each.crd)]
    if not named:
        known = {name for each in crds for name in _names(each.crd)}
        present = listing(sorted({each.crd.name for each in crds}))
        hint = did_you_mean(word.lower(), sorted(known)) or f"; the target has {present}"
        raise NotFound(f"no CRD is called {word!r}{hint}")
    if group and not (named := [each for each in named if _group(each.crd) == group]):
        raise NotFound(f"no CRD of the group {group} is called {word!r}")

    groups = [_group(each.crd) for each in named]
    leading = [each for each in groups if f"{rest}.".startswith(f"{each}.")]
    if stated := max(leading, key=len, default=""):
        named = [each for each in named if _group(each.crd) == stated]
        rest = rest.removeprefix(stated).removeprefix(".")
    # As in kubectl, a short name yields to a real one.
    named = [each for each in named if word.lower() in _names(each.crd)] or named
    choices = sorted({each.crd.name for each in named})
    if len(choices) > 1:
        raise BadInput(f"{word!r} could be {' or '.join(choices)}; give the full name")
    return named, rest


def choose_variant(question: Question, files: Sequence[LoadedCrd]) -> tuple[LoadedCrd, list[str]]:
    """The file to explain, and a note if there was a choice."""
    name = files[0].crd.name
    stated = Variant(_one(question.feature_set), _one(question.profile))
    fitting = [each for each in files if overlap(each.crd.variant, stated)]
    if not fitting:
        variants = " | ".join(dict.fromkeys(str(each.crd.variant) for each in files))
        raise NotFound(f"{name} has no variant for {stated}; it has {variants}")
    for default in (Variant((DEFAULT_FEATURE_SET,)), Variant((), (DEFAULT_PROFILE,))):
        fitting = [each for each in fitting if overlap(each.crd.variant, default)] or fitting
    chosen = fitting[0]
    notes = []
    if (number := len({each.crd.variant for each in files})) > 1:
        which = str(chosen.crd.variant) or "every feature set and profile"
        notes.append(
            f"{name} has {number} variants; this is the one for {which} ({chosen.file}). "
            "Choose another with --feature-set or --profile."
        )
    rivals = [each for each in fitting if each.crd.variant == chosen.crd.variant]
    if any(each.crd.document.get("spec") != chosen.crd.document.get("spec") for each in rivals):
        listed = ", ".join(each.file for each in rivals)
        raise BadInput(f"{name} is defined differently in {listed}; give one of these as --in")
    return chosen, notes


def _one(name: str) -> tuple[str, ...]:
    return (name,) if name else ()


def _group(crd: Crd) -> str:
    return crd.name.partition(".")[2]


def _names(crd: Crd) -> list[str]:
    stated = (value_at(crd.document, "spec", "names", key) for key in ("singular", "kind"))
    return _lowered([crd.name.partition(".")[0], *stated])


def _short_names(crd: Crd) -> list[str]:
    return _lowered(value_at(crd.document, "spec", "names", "shortNames"))


def _lowered(names: Any) -> list[str]:
    listed = names if isinstance(names, list) else []
    return [name.lower() for name in listed if isinstance(name, str)]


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
