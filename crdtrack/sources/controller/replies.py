"""The controller's replies as plain values. Nothing in them is taken on trust."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from crdtrack.model.bugs import LARGEST_BUG_ID, pull_request_url
from crdtrack.model.builds import Commit, Phase
from crdtrack.model.errors import Unreachable
from crdtrack.model.text import one_line
from crdtrack.schema.documents import value_at
from crdtrack.sources.documents import json_object, text_at
from crdtrack.sources.images.names import is_tag

COMMITS = 10_000
TEXT_CHARACTERS = 300
IMAGES_OF_COMMIT = 200
BUGS_OF_COMMIT = 50

_PHASES = {phase.value: phase for phase in Phase}
_BUG = re.compile(r"[1-9][0-9]{0,9}")
_LINK = re.compile(r"https?://[\w.:-]{1,253}/[\w./~%+-]{1,500}", re.ASCII)


@dataclass(frozen=True)
class Tag:
    name: str
    phase: Phase
    pull_spec: str | None


def tags(data: bytes) -> list[Tag]:
    """Those that were built, newest first. One without a pullSpec still has a phase to follow."""
    document = json_object(data) or {}
    entries = document.get("tags")
    if "tags" not in document or not isinstance(entries, list | None):
        raise Unreachable("the release controller's reply is not a list of tags")
    found: dict[str, Tag] = {}
    for entry in entries or ():
        name, pull_spec = text_at(entry, "name") or "", text_at(entry, "pullSpec")
        if not is_tag(name):
            raise Unreachable("the release controller lists a tag without a valid name")
        if phase := _PHASES.get(text_at(entry, "phase") or ""):
            found.setdefault(name, Tag(name, phase, pull_spec))
    return list(found.values())


def changelog(data: bytes, old: str, new: str) -> tuple[Commit, ...] | None:
    """None unless the reply tells what lies between these two."""
    if not data.strip():
        return None
    document = json_object(data)
    if document is None:
        raise Unreachable("the release controller's reply is not a changelog")
    # When the controller gives up, it sends the usual document with nothing filled in.
    if not (_is_about(document.get("from"), old) and _is_about(document.get("to"), new)):
        return None
    updated = document.get("updatedImages") or []
    if not isinstance(updated, list):
        return None

    # A repository is listed once for each range of it that some image was built from.
    commits: dict[Commit, dict[str, None]] = {}
    for image in updated:
        entries = value_at(image, "commits") or []
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            return None
        names = dict.fromkeys(_image_names(image))
        for entry in entries:
            commits.setdefault(_commit(entry, image), {}).update(names)
            if len(commits) > COMMITS:
                return None
    if not commits and (updated or document.get("newImages") or document.get("removedImages")):
        return None  # Something changed, and the controller cannot say what.
    return tuple(
        replace(commit, images=tuple(names)[:IMAGES_OF_COMMIT]) for commit, names in commits.items()
    )


def _is_about(release: object, tag: str) -> bool:
    """The name is the image's own, to which a tag may add an architecture."""
    name = text_at(release, "name")
    return name is not None and name in (tag, tag.rpartition("-")[0])


def _image_names(image: object) -> Iterator[str]:
    names = (text_at(image, "name") or "").split(",")[:IMAGES_OF_COMMIT]
    return filter(None, map(_text, names))


def _commit(entry: object, image: object) -> Commit:
    """The end of the image's `path` is the commit that it was built from, not this one."""
    url = text_at(entry, "commitURL") or ""
    return Commit(
        images=(),
        subject=_text(text_at(entry, "subject") or ""),
        url=url if _LINK.fullmatch(url) else "",
        pull_request=_pull_request(entry, image) or "",
        bugs=_bugs(value_at(entry, "bugs")),
    )


def _pull_request(entry: object, image: object) -> str | None:
    if url := text_at(entry, "pullURL"):
        return pull_request_url(url)
    number = value_at(entry, "pullID")
    repository = (text_at(image, "path") or "").partition("/tree/")[0]
    return pull_request_url(f"{repository}/pull/{number}") if isinstance(number, int) else None


def _bugs(links: object) -> tuple[int, ...]:
    keys = links if isinstance(links, dict) else ()
    numbers = sorted(int(key) for key in keys if _BUG.fullmatch(key))
    return tuple(number for number in numbers if number <= LARGEST_BUG_ID)[:BUGS_OF_COMMIT]


def _text(text: str) -> str:
    line = one_line(text).strip()
    return line if len(line) <= TEXT_CHARACTERS else f"{line[: TEXT_CHARACTERS - 3]}..."
