"""A page as text, in the layout that the client of its Kubernetes version has."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.offline.explain.explanation import Explanation
from crdtrack.offline.explain.pages import Field, Page
from crdtrack.schema import eras

_KEEPS_PARAGRAPHS = KubernetesVersion.parse("1.19.0")
_SHOWS_ENUMS = KubernetesVersion.parse("1.30.0")
_CHANGES = (_KEEPS_PARAGRAPHS, eras.EXPLAIN_READS_OPENAPI_V3, _SHOWS_ENUMS)
_WIDTH = 80
_ENUM_MEMBERS_LISTED = 4
_WRITTEN_WITH_EXPONENT = 10**6
_BULLET = re.compile(r"(\d+\.?|[-*])\s", re.ASCII)
_WORD = re.compile(r"([^\S\xa0]*)([\S\xa0]+|\Z)")
_CODE = "    "


def as_text(explanation: Explanation, *, recursive: bool) -> str:
    if explanation.page is None:
        return ""
    era = eras.era_of(explanation.source.kubernetes, _CHANGES)
    layout = (_Newer if era >= eras.EXPLAIN_READS_OPENAPI_V3 else _Older)(era, recursive)
    return "\n".join(layout.lines(explanation, explanation.page))


@dataclass(frozen=True)
class _Older:
    era: KubernetesVersion
    recursive: bool

    def lines(self, about: Explanation, page: Page) -> Iterator[str]:
        yield from (f"KIND:     {about.kind}", f"VERSION:  {about.group}/{about.version}", "")
        if page.name and page.fields:
            yield from (f"RESOURCE: {page.name} <{page.type}>", "")
        elif page.name and page.type[-1:] not in ("", "]"):
            yield from (f"FIELD:    {page.name} <{page.type}>", "")
        yield "DESCRIPTION:"
        for index, text in enumerate(page.descriptions if any(page.descriptions) else ["<empty>"]):
            yield from [""] if index and text else []
            yield from self._wrapped(text)
        if page.fields:
            yield from ("", "FIELDS:")
            yield from self._tree(page.fields, 3) if self.recursive else self._list(page.fields)

    def _list(self, fields: list[Field]) -> Iterator[str]:
        for field in fields:
            yield f"   {_heading(field)}"
            yield from (*self._wrapped(field.description), "")

    def _tree(self, fields: list[Field], indent: int) -> Iterator[str]:
        for field in fields:
            yield f"{' ' * indent}{field.name}\t<{field.type}>"
            yield from self._tree(field.fields, indent + 3)

    def _wrapped(self, text: str) -> list[str]:
        wrap = as_paragraphs if self.era >= _KEEPS_PARAGRAPHS else as_one_paragraph
        return [line and " " * 5 + line for line in wrap(text, _WIDTH - 5)]


@dataclass(frozen=True)
class _Newer:
    era: KubernetesVersion
    recursive: bool

    def lines(self, about: Explanation, page: Page) -> Iterator[str]:
        yield f"GROUP:      {about.group}"
        yield from (f"KIND:       {about.kind}", f"VERSION:    {about.version}", "")
        if page.name:
            yield f"FIELD: {page.name} <{page.type}>"
            if self.era >= _SHOWS_ENUMS:
                yield "ENUM:" if page.enum else ""
                yield from _indented(map(_member, page.enum), 4)
            yield ""
        yield "DESCRIPTION:"
        text = "".join(f"{each}\n" for each in page.descriptions if each) or "<empty>"
        yield from _indented(line_by_line(text, _WIDTH - 4), 4)
        yield from _external_docs(page.external_docs, 0)
        if page.fields:
            yield "FIELDS:"
            yield from self._fields(page.fields, 2)
        yield ""

    def _fields(self, fields: list[Field], indent: int) -> Iterator[str]:
        for field in fields:
            yield " " * indent + _heading(field)
            if field.enum and self.era >= _SHOWS_ENUMS:
                more = ", ...." if len(field.enum) > _ENUM_MEMBERS_LISTED else ""
                listed = ", ".join(map(_member, field.enum[:_ENUM_MEMBERS_LISTED]))
                yield f"{' ' * indent}enum: {listed}{more}"
            if self.recursive:
                yield from self._fields(field.fields, indent + 2)
                continue
            text = field.description or "<no description>"
            yield from _indented(line_by_line(text, _WIDTH - 4), 4)
            yield from (*_external_docs(field.external_docs, 4), "")


def _heading(field: Field) -> str:
    return f"{field.name}\t<{field.type}>{' -required-' if field.required else ''}"


def _external_docs(docs: dict[str, str], indent: int) -> Iterator[str]:
    if not docs:
        return
    yield from ("", f"{' ' * indent}EXTERNAL DOCS:")
    text, url = docs.get("description"), docs.get("url")
    lines = line_by_line(text, _WIDTH - 4 - indent // 2) if text else []
    yield from _indented([*lines, f"URL: {url}"] if url else lines, 4 + indent // 2)


def _member(value: Any) -> str:
    """As Go prints it. To the client every number is a float."""
    if value is None:
        return "<no value>"
    if type(value) in (int, float) and abs(value) >= _WRITTEN_WITH_EXPONENT:
        digits, _, exponent = f"{Decimal(str(value)).normalize():e}".partition("e")
        return f"{digits}e{int(exponent):+03}"
    return value if isinstance(value, str) and value else json.dumps(value)


def _indented(lines: Iterable[str], indent: int) -> Iterator[str]:
    return (" " * indent + line for line in lines)


def as_one_paragraph(text: str, width: int) -> list[str]:
    """All spacing is lost. The width is in bytes."""
    lines: list[str] = []
    for word in text.split():
        if lines and len(f"{lines[-1]} {word}".encode(errors="replace")) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def as_paragraphs(text: str, width: int) -> list[str]:
    """Blank lines, lists and indented code stay; other lines are joined."""
    lines: list[str] = []
    pending: list[str] = []
    for line in text.split("\n"):
        is_code, is_blank = line.startswith(_CODE), not line.strip()
        # A blank line is kept only once some line is finished.
        is_kept = is_code or (
            is_blank and bool(lines or len(as_one_paragraph(" ".join(pending), width)) > 1)
        )
        if (
            is_code
            or is_blank
            or _BULLET.match(line.strip())
            or "".join(pending[-1:]).endswith(":")
        ):
            lines += as_one_paragraph(" ".join(pending), width)
            pending = []
        if is_kept:
            lines.append(line if is_code else "")
        else:
            pending += line.split()
    return lines + as_one_paragraph(" ".join(pending), width)


def line_by_line(text: str, width: int) -> list[str]:
    """Every line break and space stays, and long lines are broken between words."""
    lines = []
    for line in text.split("\n"):
        lines.append("")
        for space, word in _WORD.findall(line):
            # Of a word longer than a line, only as much as could fit is counted.
            if len(lines[-1]) + len(space) + min(len(word), width - 1) <= width:
                lines[-1] += space + word
            elif word:
                lines.append(word)
    return lines
