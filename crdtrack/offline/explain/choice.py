"""Which CRD, which of its files, and which field a `RESOURCE.PATH` means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.results import Variant
from crdtrack.model.text import did_you_mean
from crdtrack.model.variants import DEFAULT_FEATURE_SET, DEFAULT_PROFILE, overlap
from crdtrack.offline.loaded import LoadedCrd
from crdtrack.offline.wording import listing
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at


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
