"""A file of findings that a project has decided to accept, each with its reason."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.text import did_you_mean
from crdtrack.offline.request import Request, check_named
from crdtrack.offline.results import Result, Waiver
from crdtrack.schema.documents import Steps
from crdtrack.schema.lines import line_at, repeated_key
from crdtrack.schema.reader import describe, read_documents

_EXPECT = "expect:"
_REQUIRED = ("crd", "check", "rule", "reason")
_KEYS = (*_REQUIRED, "path", "until")


def read_waivers(file: ManifestFile) -> list[Waiver]:
    entries = list(_entries(file))
    if repeated := repeated_key(file.data):
        key, line = repeated
        cause = f"{key[:60]} is given twice; start each waiver with a dash, under one `waivers:`"
        raise BadInput(describe(file.path, line, cause))
    return [_waiver(entry, file, steps) for entry, steps in entries]


def apply_waivers(results: list[Result], waivers: Sequence[Waiver], today: date) -> list[Result]:
    in_force = {waiver.finding: waiver for waiver in waivers if not waiver.has_expired(today)}
    waived = []
    for result in results:
        found = {
            finding: in_force.get(
                (result.crd or "", result.check or "", finding.rule, finding.path)
            )
            for finding in result.judgement.findings
        }
        waived.append(result._replace(waivers={f: waiver for f, waiver in found.items() if waiver}))
    return waived


def idle_waivers(
    results: list[Result], waivers: Sequence[Waiver], request: Request, today: date
) -> Iterator[str]:
    """A note for each that has expired, or that matches nothing though its check ran."""
    used = {waiver for result in results for waiver in result.waivers.values()}
    checks_run = {result.check for result in results}
    if request.expect and not request.checks:  # Then a missing expectation is misspelt or gone.
        checks_run |= {waiver.check for waiver in waivers if waiver.check.startswith(_EXPECT)}
    for waiver in waivers:
        subject = f"the waiver of {waiver.rule} at {waiver.path or 'the root'} of {waiver.crd}"
        if waiver.has_expired(today):
            yield describe(waiver.file, waiver.line, f"{subject} expired after {waiver.until}")
        elif waiver not in used and waiver.check in checks_run and request.wants(waiver.crd):
            cause = f"{subject} is unused{_near_miss(waiver, results)}"
            yield describe(waiver.file, waiver.line, cause)


def _near_miss(waiver: Waiver, results: list[Result]) -> str:
    """An open error that differs from the waiver in one key."""
    for result in results:
        for error in result.judgement.errors:
            actual = (result.crd, result.check, error.rule, error.path)
            pairs = zip(Waiver._fields, actual, waiver.finding, strict=False)
            others = [(key, value) for key, value, written in pairs if value != written]
            if len(others) == 1 and not result.accepts(error):
                key, value = others[0]
                return f"; did you mean {key}: " + (value or '""') + "?"
    return ""


def _entries(file: ManifestFile) -> Iterator[tuple[Any, Steps]]:
    """A document is a list under `waivers`, a bare list, or one waiver."""
    for number, (_, value) in enumerate(read_documents(file.data, file.path)):
        steps: Steps = (number,)
        if isinstance(value, dict) and not value.keys() & _KEYS:
            if unknown := [key for key in value if key != "waivers"]:
                cause = f"unknown key {unknown[0][:60]!r}; list the waivers under `waivers:`"
                raise _mistake(file, (*steps, unknown[0]), cause)
            value, steps = value.get("waivers"), (number, "waivers")
        if isinstance(value, list):
            yield from ((entry, (*steps, index)) for index, entry in enumerate(value))
        elif value is not None:
            yield value, steps


def _waiver(entry: Any, file: ManifestFile, steps: Steps) -> Waiver:
    if not isinstance(entry, dict):
        raise _mistake(file, steps, f"a waiver is a mapping with {', '.join(_KEYS)}")
    values = dict.fromkeys(_KEYS, "")
    for key, value in entry.items():
        try:
            values[key] = _text(key, value)
        except BadInput as error:
            raise _mistake(file, (*steps, key), str(error)) from error
    if missing := [key for key in _REQUIRED if not values[key]]:
        raise _mistake(file, steps, f"the waiver has no {' and no '.join(missing)}")
    return Waiver(
        crd=values["crd"],
        check=values["check"],
        rule=values["rule"],
        path=values["path"].removeprefix("."),
        reason=values["reason"],
        until=_date(values["until"]) if values["until"] else None,
        file=file.path,
        line=line_at(file.data, steps),
    )


def _text(key: str, value: Any) -> str:
    if key not in _KEYS:
        hint = did_you_mean(key.lower(), _KEYS) or f"; the keys are {', '.join(_KEYS)}"
        raise BadInput(f"unknown key {key[:60]!r}{hint}")
    if key == "until" and value is not None:
        return _date(str(value).strip()).isoformat()
    if not isinstance(value, str | None):
        raise BadInput(f"{key} must be one piece of text; quote it")
    text = (value or "").strip()
    if key == "check" and text and not text.startswith(_EXPECT):
        check_named(text)
    return text


def _date(text: str) -> date:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    raise BadInput(f"until is {text[:40]!r}, which is not a date written as YYYY-MM-DD")


def _mistake(file: ManifestFile, steps: Steps, cause: str) -> BadInput:
    return BadInput(describe(file.path, line_at(file.data, steps), cause))
