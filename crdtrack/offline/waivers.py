"""A file of findings that a project has decided to accept, each with its reason."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from crdtrack.checks.catalog import find_check
from crdtrack.checks.rules import all_rules
from crdtrack.model.causes import is_prominent
from crdtrack.model.errors import BadInput
from crdtrack.model.history import PRESENCE
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.results import Finding, Outcome
from crdtrack.model.text import count, did_you_mean, encoding_of, listing, one_line
from crdtrack.model.waivers import ANY, FileWaiver, Scope, is_glob, matches
from crdtrack.offline.request import OBJECTS, Request, read_files
from crdtrack.offline.results import Result
from crdtrack.schema.documents import Steps
from crdtrack.schema.lines import line_at, repeated_key
from crdtrack.schema.reader import describe, read_documents

_EXPECT = "expect:"
_KEYS = ("crd", "check", "rule", "reason", "path", "cause", "until")
_CAUSE = re.compile(r"[a-z-]+-[0-9a-f]{8}")


class _Dumper(yaml.SafeDumper):
    """Also quotes what only Kubernetes takes for a boolean or a number, such as `y` or `1e3`."""


_Dumper.add_implicit_resolver("!other", re.compile(r"[yYnN]$|[-+.\d]"), None)


class Waiving:
    """The waivers of one run: those of `--waivers`, and those that `--write-waivers` adds to."""

    def __init__(self, request: Request, note: Callable[[str], None]) -> None:
        self._request, self._note = request, note
        self._today = datetime.now(UTC).date()
        self._reason = one_line(request.reason or "")
        self._written = request.write_waivers
        if self._written is not None and not self._reason:
            raise BadInput("a waiver needs a reason")
        if self._written in ("", "-"):
            raise BadInput("--write-waivers needs the name of a file")
        own = os.path.realpath(self._written) if self._written else None
        others = [name for name in request.waivers if os.path.realpath(name) != own]
        self._given = [waiver for file in read_files(others) for waiver in read_waivers(file)]
        self._own = read_waivers(_file_at(self._written)) if self._written else []

    def apply(self, results: list[Result]) -> list[Result]:
        results = _waived(results, [*self._given, *self._own], self._today)
        if self._written:
            entries = _entries_for(results, self._reason)
            self._own = _add_waivers(self._written, entries)
            self._note(f"added {count(len(entries), 'waiver')} to {self._written}")
            results = _waived(results, [*self._given, *self._own], self._today)
        for text in _idle(results, [*self._given, *self._own], self._request, self._today):
            self._note(text)
        return results


def read_waivers(file: ManifestFile) -> list[FileWaiver]:
    entries = list(_entries(file))
    if repeated := repeated_key(file.data):
        key, line = repeated
        cause = f"{key[:60]} is given twice; start each waiver with a dash, under one `waivers:`"
        raise BadInput(describe(file.path, line, cause))
    return [_waiver(entry, file, steps) for entry, steps in entries]


def _waived(results: list[Result], waivers: Sequence[FileWaiver], today: date) -> list[Result]:
    # A file can have thousands, and most name one place.
    at_one_place: dict[tuple[str, str], list[FileWaiver]] = defaultdict(list)
    wider: list[FileWaiver] = []
    for waiver in reversed(waivers):
        crds, paths = waiver.scope.crds, waiver.scope.paths
        if not waiver.has_expired(today):
            is_wide = len(crds) > 1 or len(paths) > 1 or is_glob(crds[0] + paths[0])
            (wider if is_wide else at_one_place[crds[0], paths[0]]).append(waiver)

    def found(crd: str, check: str, findings: Iterable[Finding]) -> dict[Finding, FileWaiver]:
        covered, uncovered = {}, set()
        for finding in findings:
            near = (*at_one_place.get((crd, finding.path), ()), *wider)
            if waiver := next((w for w in near if w.scope.covers(crd, check, finding)), None):
                covered[finding] = waiver
            else:
                uncovered.add(finding)  # One that reads the same can have another cause.
        return {finding: each for finding, each in covered.items() if finding not in uncovered}

    return [
        result._replace(waivers=found(result.crd, result.check, result.judgement.findings))
        if result.crd and result.check
        else result
        for result in results
    ]


def _idle(
    results: list[Result], waivers: Sequence[FileWaiver], request: Request, today: date
) -> Iterator[str]:
    """A note for each that has expired, or that matches nothing though its check ran."""
    used = {waiver for result in results for waiver in result.waivers.values()}
    checks_run = {result.check for result in results if result.check} | set(request.checks)
    if request.expect and not request.checks:  # Then a missing expectation is misspelt or gone.
        checks_run |= {w.scope.check for w in waivers if w.scope.check.startswith(_EXPECT)}
    for waiver in waivers:
        scope = waiver.scope
        where = f"at {listing(scope.paths) or 'the root'} of {listing(scope.crds)}"
        subject = f"the waiver of {scope.cause or f'{scope.rule} {where}'}"
        has_run = any(matches(check, [scope.check]) for check in checks_run)
        if waiver.has_expired(today):
            yield describe(waiver.file, waiver.line, f"{subject} expired after {waiver.until}")
        elif waiver not in used and has_run and all(map(request.wants, scope.crds)):
            cause = f"{subject} is unused{_near_miss(scope, results) or _misspelling(scope)}"
            yield describe(waiver.file, waiver.line, cause)


def _near_miss(scope: Scope, results: list[Result]) -> str:
    """An open error that differs from the waiver in one key. Another cause is no slip."""
    for result in results:
        for error in result.judgement.errors:
            keys = (
                ("crd", result.crd or "", scope.crds),
                ("check", result.check or "", [scope.check]),
                ("rule", error.rule, [scope.rule]),
                ("path", error.path, scope.paths),
            )
            others = [(key, value) for key, value, globs in keys if not matches(value, globs)]
            if len(others) == 1 and scope.cause in ("", error.cause) and not result.accepts(error):
                key, value = others[0]
                return f"; did you mean {key}: " + (value or '""') + "?"
    return ""


def _misspelling(scope: Scope) -> str:
    names = {rule.name for rule in all_rules()}
    if is_glob(scope.rule) or scope.rule.partition(":")[0] in names:
        return ""
    return f", and there is no such rule{did_you_mean(scope.rule, names)}"


def _entries_for(results: list[Result], reason: str) -> list[dict[str, Any]]:
    """One for each cause that is reported, held to its places so that it covers nothing later."""
    places: dict[tuple[str, str | None, str], list[tuple[str, str]]] = defaultdict(list)
    for result in results:
        if result.crd and result.judgement.outcome in (Outcome.PASS, Outcome.FAIL):
            for finding in result.judgement.findings:
                if is_prominent(finding) and not result.accepts(finding):
                    key = finding.cause, result.check, finding.rule
                    places[key].append((result.crd, finding.path))

    def stated(names: Iterable[str]) -> str | list[str]:
        first, *others = sorted(set(names))
        return [first, *others] if others else first

    return [
        {
            "cause": cause,
            "check": check,
            "rule": rule,
            "crd": stated(crd for crd, _ in found),
            "path": stated(path for _, path in found),
            "reason": reason,
        }
        for (cause, check, rule), found in places.items()
    ]


def _file_at(name: str) -> ManifestFile:
    try:
        return ManifestFile(name, Path(name).read_bytes() if Path(name).exists() else b"")
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from error


def _add_waivers(name: str, entries: list[dict[str, Any]]) -> list[FileWaiver]:
    """Returns all that the file then has. It is replaced only by text that reads back as both."""
    file = _file_at(name)
    before = read_waivers(file)
    if file.data and not entries:
        return before
    wanted = [each[:3] for each in (*before, *(_waiver(entry, file, ()) for entry in entries))]
    encoding = encoding_of(file.data)
    for text in _extended(file.data.decode(encoding), entries, is_json=name.endswith(".json")):
        with suppress(BadInput):
            after = read_waivers(ManifestFile(name, data := text.encode(encoding)))
            if [each[:3] for each in after] == wanted:
                break
    else:
        raise BadInput(f"{name} is laid out so that no waiver can be added; name another file")
    _replace_file(name, data)
    return after


def _extended(text: str, entries: list[dict[str, Any]], *, is_json: bool) -> Iterator[str]:
    """Ways to add to a file, the neatest first. YAML is only appended to, so comments stay."""
    with suppress(ValueError):
        value = json.loads(text.lstrip("\ufeff") or ("[]" if is_json else ""))
        listed = value.get("waivers", value) if isinstance(value, dict) else value
        kept = listed if isinstance(listed, list) else [listed] * bool(listed)
        yield json.dumps({"waivers": [*kept, *entries]}, indent=2, ensure_ascii=False) + "\n"
    items = yaml.dump(entries, Dumper=_Dumper, sort_keys=False, allow_unicode=True) * bool(entries)
    margins = dict.fromkeys([*re.findall(r"(?m)^( *)-\s", text), "  "])
    whole = f"waivers:\n{indent(items, '  ')}"
    endings = [whole, *(indent(items, margin) for margin in margins), f"---\n{whole}"]
    gap = "\n" if text and not text.endswith("\n") else ""
    line_end = "\r\n" if "\r\n" in text else "\n"
    yield from (text + (gap + ending).replace("\n", line_end) for ending in endings)


def _replace_file(name: str, data: bytes) -> None:
    path = Path(name).resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise BadInput(f"{name} cannot be written: {error.strerror}") from error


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


def _waiver(entry: Any, file: ManifestFile, steps: Steps) -> FileWaiver:
    if not isinstance(entry, dict):
        raise _mistake(file, steps, f"a waiver is a mapping with {', '.join(_KEYS)}")
    lists: dict[str, tuple[str, ...]] = {}
    for key, value in entry.items():
        is_list = key in ("crd", "path") and "cause" in entry and isinstance(value, list) and value
        try:
            lists[key] = tuple(_text(key, each) for each in (value if is_list else [value]))
        except BadInput as error:
            raise _mistake(file, (*steps, key), str(error)) from error
    values = {key: lists.get(key, ("",))[0] for key in _KEYS}
    required = ("reason",) if values["cause"] else ("crd", "check", "rule", "reason")
    if missing := [key for key in required if not values[key]]:
        raise _mistake(file, steps, f"the waiver has no {' and no '.join(missing)}")
    paths = lists.get("path", (ANY if values["cause"] else "",))
    scope = Scope(
        crds=lists["crd"] if values["crd"] else (ANY,),
        check=values["check"] or ANY,
        rule=values["rule"] or ANY,
        paths=tuple(path.removeprefix(".") for path in paths),
        cause=values["cause"],
    )
    until = _date(values["until"]) if values["until"] else None
    line = line_at(file.data, steps) if steps else 0
    return FileWaiver(scope, values["reason"], until, file.path, line)


def _text(key: str, value: Any) -> str:
    if key not in _KEYS:
        hint = did_you_mean(key.lower(), _KEYS) or f"; the keys are {', '.join(_KEYS)}"
        raise BadInput(f"unknown key {key[:60]!r}{hint}")
    if key == "until" and value is not None:
        return _date(str(value).strip()).isoformat()
    if not isinstance(value, str | None):
        raise BadInput(f"{key} must be one piece of text; quote it")
    text = (value or "").strip()
    if key == "check" and not (
        text in ("", OBJECTS, PRESENCE) or text.startswith(_EXPECT) or is_glob(text)
    ):
        find_check(text)
    if key == "cause" and not _CAUSE.fullmatch(text):
        raise BadInput(f"cause is {text[:60]!r}; copy one such as enum-narrowed-5d41402a")
    return text


def _date(text: str) -> date:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    raise BadInput(f"until is {text[:40]!r}, which is not a date written as YYYY-MM-DD")


def _mistake(file: ManifestFile, steps: Steps, cause: str) -> BadInput:
    return BadInput(describe(file.path, line_at(file.data, steps), cause))
