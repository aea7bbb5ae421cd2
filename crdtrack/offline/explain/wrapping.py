"""The three ways in which kubectl has wrapped a description."""

import re

_BULLET = re.compile(r"(\d+\.?|[-*])\s", re.ASCII)
_WORD = re.compile(r"([^\S\xa0]*)([\S\xa0]+|\Z)")
_CODE = "    "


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
