"""Named formats: `format.dns1123Label().validate(self)` gives what is wrong, if anything is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from crdtrack.cel.library import function
from crdtrack.cel.library.times import read_timestamp
from crdtrack.cel.library.urls import CHECKED_BRACKETS, parse_url
from crdtrack.cel.values import NONE, EvaluationError, Opaque, Optional, utf8

Problems = Callable[[str], list[str]]

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_NAME = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ENDS = "and must start and end with an alphanumeric character"
_NAME_CHARACTERS = f"consist of alphanumeric characters, '-', '_' or '.', {_ENDS}"
_LOWER_CASE = "must consist of lower case alphanumeric characters"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[-+]\d\d:\d\d)"


@dataclass(frozen=True, slots=True)
class Format(Opaque):
    type_name = "kubernetes.NamedFormat"
    problems: Problems
    pattern_length: int
    """The server charges as for a regular expression of this length."""

    def untyped(self) -> Any:
        return self


def _explained(rule: str, pattern: str, *examples: str) -> str:
    listed = " or ".join(f"'{example}', " for example in examples)
    return f"{rule} (e.g. {listed}regex used for validation is '{pattern}')"


def _name_form(longest: int, pattern: str, rule: str, *examples: str) -> Problems:
    def problems(text: str) -> list[str]:
        found = [f"must be no more than {longest} characters"] if len(utf8(text)) > longest else []
        return (
            found if re.fullmatch(pattern, text) else [*found, _explained(rule, pattern, *examples)]
        )

    return problems


subdomain_problems = _name_form(
    253,
    _SUBDOMAIN,
    f"a lowercase RFC 1123 subdomain {_LOWER_CASE}, '-' or '.', {_ENDS}",
    "example.com",
)
_undotted_label = _name_form(
    63, _LABEL, f"a lowercase RFC 1123 label {_LOWER_CASE} or '-', {_ENDS}", "my-name", "123-abc"
)
_dns1035_label = _name_form(
    63,
    "[a-z]([-a-z0-9]*[a-z0-9])?",
    f"a DNS-1035 label {_LOWER_CASE} or '-', start with an alphabetic character,"
    " and end with an alphanumeric character",
    "my-name",
    "abc-123",
)
label_value_problems = _name_form(
    63,
    f"({_NAME})?",
    f"a valid label must be an empty string or {_NAME_CHARACTERS}",
    "MyValue",
    "my_value",
    "12345",
)
_name_part = _name_form(63, _NAME, f"must {_NAME_CHARACTERS}", "MyName", "my.name", "123-abc")


def label_problems(text: str) -> list[str]:
    found = _undotted_label(text)
    if "." in text and re.fullmatch(_SUBDOMAIN, text):
        found[-1] = "must not contain dots"
    return found


def qualified_name_problems(text: str) -> list[str]:
    prefix, slash, name = text.rpartition("/")
    if "/" in prefix:
        return [
            f"a qualified name {_name_part('')[0]} with an optional DNS subdomain prefix"
            " and '/' (e.g. 'example.com/MyName')"
        ]
    empty = ["must be non-empty"]
    of_prefix = subdomain_problems(prefix) if prefix else empty if slash else []
    of_name = ([] if name else empty) + _name_part(name)
    return [f"prefix part {each}" for each in of_prefix] + [f"name part {each}" for each in of_name]


def _as_prefix(problems: Problems) -> Problems:
    """A prefix may end in a dash. The server then overlooks the byte before it as well."""

    def of_prefix(text: str) -> list[str]:
        if not text[1:].endswith("-"):
            return problems(text)
        return problems(utf8(text)[:-2].decode(errors="replace") + "a")

    return of_prefix


def _uri(text: str, *, checks_brackets: bool = True) -> list[str]:
    try:
        parse_url(text, checks_brackets=checks_brackets)
    except EvaluationError as error:
        return [str(error)]
    return []


def _is_uuid(text: str) -> bool:
    return bool(re.fullmatch("(?ai)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", text))


def _is_base64(text: str) -> bool:
    return len(text) % 4 == 0 and bool(re.fullmatch("[A-Za-z0-9+/]++={0,2}", text))


def _is_date(text: str) -> bool:
    return read_timestamp(f"{text}T00:00:00Z") is not None


def _is_date_time(text: str) -> bool:
    day, time, *_ = *text.lower().split("t"), ""
    return _is_date(day) and bool(re.fullmatch(_CLOCK, time, re.ASCII))


def _unless(test: Callable[[str], bool], problem: str) -> Problems:
    return lambda text: [] if test(text) else [problem]


FORMATS = {
    "dns1123Label": Format(label_problems, 30),
    "dns1123Subdomain": Format(subdomain_problems, 60),
    "dns1035Label": Format(_dns1035_label, 30),
    "dns1123LabelPrefix": Format(_as_prefix(label_problems), 30),
    "dns1123SubdomainPrefix": Format(_as_prefix(subdomain_problems), 60),
    "dns1035LabelPrefix": Format(_as_prefix(_dns1035_label), 30),
    "qualifiedName": Format(qualified_name_problems, 60),
    "labelValue": Format(label_value_problems, 40),
    "uri": Format(_uri, 1103),
    "uuid": Format(_unless(_is_uuid, "does not match the UUID format"), 70),
    "byte": Format(_unless(_is_base64, "invalid base64"), 84),
    "date": Format(_unless(_is_date, "invalid date"), 71),
    "datetime": Format(_unless(_is_date_time, "invalid datetime"), 71),
}
for _name in FORMATS:
    function(f"format.{_name}")(partial(FORMATS.get, _name))
function("format.named", str)(lambda name: Optional(FORMATS[name]) if name in FORMATS else NONE)


@function("validate", Format, str, since=CHECKED_BRACKETS)
def _validate(form: Format, text: str) -> Optional:
    problems = form.problems(text)
    return Optional(problems) if problems else NONE


@function("validate", Format, str, until=CHECKED_BRACKETS)
def _validate_with_any_brackets(form: Format, text: str) -> Optional:
    if form.problems is _uri:
        form = Format(partial(_uri, checks_brackets=False), form.pattern_length)
    return _validate(form, text)
