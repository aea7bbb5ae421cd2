"""Jira's query language, without its history operators and most of its functions."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from crdtrack.demo.jira import site
from crdtrack.demo.jira.issues import Database, Fault, Issue
from crdtrack.demo.jira.site import Field
from crdtrack.demo.standins import Account

Test = Callable[[Issue], bool]

_TOKEN = re.compile(
    r"""(?P<quoted>"(?:[^"\\\n\r]|\\.)*"|'(?:[^'\\\n\r]|\\.)*')
    |(?P<sign>!=|!~|<=|>=|&&?|\|\|?|[=~<>(),!])
    |(?P<word>(?i:cf)\[\d+\]|[^\s"'=!<>(),~|&\[\]{}*/%+^$\#@?;\\]+)
    |(?P<other>\S)""",
    re.VERBOSE,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", " ": " ", '"': '"', "'": "'", "\\": "\\"}
_RESERVED = re.compile(
    "a|after|all|an|and|any|as|asc|before|by|changed|check|create|default|delete|desc|empty|"
    "explain|false|field|for|from|group|in|is|not|null|on|or|order|select|set|to|true|update|"
    "user|validate|was|where|with"
)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_PERIOD = re.compile(r"([-+]?)((?:\d{1,20}[wdhm] *)+|\d{1,20})")
_MINUTES = {"w": 10080, "d": 1440, "h": 60, "m": 1, "": 1}
_KEY = re.compile(r"([A-Za-z]\w*)-(\d{1,18})")

_ISSUE = Field("issuekey", "Key", "issue", ("id", "issue", "issuekey", "key"))
_CATEGORY = Field("statusCategory", "Status Category", "category", ("statusCategory",))
_TEXT = Field("text", "Text", "string", ("text",))


class Token(NamedTuple):
    kind: str
    text: str

    @property
    def keyword(self) -> str | None:
        return None if self.kind == "quoted" else self.text.casefold()


_END = Token("end", "the end of the query")


class Query:
    """Parses at once, and raises `Fault` for what Jira would not run."""

    def __init__(self, text: str, database: Database, caller: Account | None) -> None:
        self.unknown_values: list[str] = []
        self.unknown_keys: list[str] = []
        """Why a value or key can match nothing. Each route has its own view of that."""
        self._database, self._caller = database, caller
        self._tokens = [_END, *reversed(list(_tokens(text)))]
        self.is_bounded = self._next is not _END and self._next.keyword != "order"
        try:
            self._test = self._any() if self.is_bounded else lambda _issue: True
        except RecursionError:
            raise _error("The query is nested too deeply.") from None
        self._order = self._ordering() if self._take("order") else []
        if self._next is not _END:
            raise self._expecting("either 'OR' or 'AND'")

    def run(self, issues: Sequence[Issue]) -> list[Issue]:
        found = sorted(filter(self._test, issues), key=_rank, reverse=True)
        for field, descending in reversed(self._order):
            found.sort(key=self._sort_key(field), reverse=descending)
        return found

    @property
    def _next(self) -> Token:
        return self._tokens[-1]

    def _take(self, *keywords: str) -> str | None:
        return self._tokens.pop().keyword if self._next.keyword in keywords else None

    def _need(self, keyword: str) -> None:
        if not self._take(keyword):
            raise self._expecting(f"'{keyword}'")

    def _expecting(self, what: str) -> Fault:
        got = self._next.text if self._next is _END else f"'{self._next.text}'"
        return _error(f"Expecting {what} but got {got}.")

    def _name(self, what: str) -> Token:
        if self._next.kind not in ("word", "quoted"):
            raise self._expecting(what)
        token = self._tokens.pop()
        if _RESERVED.fullmatch(token.keyword or ""):
            raise _error(f"'{token.text}' is a reserved JQL word. You must surround it in quotes.")
        return token

    def _any(self) -> Test:
        tests = [self._all()]
        while self._take("or", "|", "||"):
            tests.append(self._all())
        return tests[0] if len(tests) == 1 else lambda issue: any(test(issue) for test in tests)

    def _all(self) -> Test:
        tests = [self._term()]
        while self._take("and", "&", "&&"):
            tests.append(self._term())
        return tests[0] if len(tests) == 1 else lambda issue: all(test(issue) for test in tests)

    def _term(self) -> Test:
        if self._take("not", "!"):
            negated = self._term()
            return lambda issue: not negated(issue)
        if not self._take("("):
            return self._clause()
        test = self._any()
        self._need(")")
        return test

    def _ordering(self) -> list[tuple[Field, bool]]:
        self._need("by")
        order: list[tuple[Field, bool]] = []
        while not order or self._take(","):
            _, field = self._field()
            usual = "desc" if field.type == "datetime" else "asc"
            order.append((field, (self._take("asc", "desc") or usual) == "desc"))
        return order

    def _field(self) -> tuple[str, Field]:
        name = self._name("a field name").text
        for field in (*self._database.site.fields, _ISSUE, _CATEGORY, _TEXT):
            if name.casefold() in (each.casefold() for each in field.clause_names):
                # Ids are in the order of creation, and keys in that of their projects.
                return name, Field("id", "Id", "issue") if name.casefold() == "id" else field
        raise Fault(f"Field '{name}' does not exist or you do not have permission to view it.")

    def _operator(self) -> str:
        if self._take("is"):
            return "is not" if self._take("not") else "is"
        if self._take("not"):
            self._need("in")
            return "not in"
        if history := self._take("was", "changed"):
            raise Fault(f"The stand-in does not know the operator '{history}'.")
        if sign := self._take("=", "!=", "~", "!~", "in", *_COMPARISONS):
            return sign
        raise self._expecting("operator")

    def _operand(self) -> Token | None:
        """None is EMPTY."""
        if self._take("empty", "null"):
            return None
        token = self._name("either a value, list or function")
        if token.kind == "word" and self._take("("):
            self._need(")")
            if token.keyword == "now":
                return Token("word", str(round(self._database.now().timestamp() * 1000)))
            if token.keyword == "currentuser":
                return Token("word", self._caller.name if self._caller else "anonymous")
            raise Fault(f"Unable to find JQL function '{token.text}()'.")
        if not token.text:
            raise Fault("JQL does not support searching for an empty string.")
        return token

    def _operands(self, sign: str) -> list[Token | None]:
        if not sign.endswith("in"):
            return [self._operand()]
        self._need("(")
        operands = [self._operand()]
        while self._take(","):
            operands.append(self._operand())
        self._need(")")
        return operands

    def _clause(self) -> Test:
        name, field = self._field()
        sign = self._operator()
        operands = self._operands(sign)
        first, held = operands[0], self._reader(field)
        is_text = field.type in ("string", "comments-page") and not field.many
        if sign.startswith("is"):
            supported = first is None
        elif sign in _COMPARISONS:
            supported = first is not None and field.type in ("datetime", "issue")
        else:
            supported = is_text == sign.endswith("~")
        if not supported:
            raise Fault(f"The operator '{sign}' is not supported by the '{name}' field.")
        if first and sign in _COMPARISONS:
            return self._comparison(field, name, sign, first)
        is_negative = sign in ("!=", "!~", "not in", "is not")
        if first and is_text:
            matches = _text_search(name, first.text)
            return lambda issue: any(matches(text) != is_negative for text in held(issue))
        wanted = {value for each in operands for value in self._meanings(field, name, each)}
        if is_negative:  # As in SQL, an empty field is not unequal to anything.
            return lambda issue: bool(values := held(issue)) and wanted.isdisjoint(values)
        return lambda issue: not wanted.isdisjoint(held(issue) or [None])

    def _comparison(self, field: Field, name: str, sign: str, operand: Token) -> Test:
        compare = _COMPARISONS[sign]
        if field.type == "datetime":
            time = self._time(name, operand)
            return lambda issue: any(compare(each, time) for each in issue.all_of(field))
        if operand.text.isdecimal():
            return lambda issue: compare(issue.id, int(operand.text))
        for issue_id in self._meanings(field, name, operand):
            project, number = _rank(self._database.issues[issue_id])
            return lambda issue: issue.project == project and compare(_rank(issue)[1], number)
        return lambda _issue: False

    def _reader(self, field: Field) -> Callable[[Issue], Sequence[Any]]:
        if field.type == "issue":
            return lambda issue: [issue.id]
        if field is _CATEGORY:
            return lambda issue: [self._database.site.category(issue.values["status"])]
        if field.id == "comment":
            return lambda issue: [each.body for each in issue.comments_for(self._caller)]
        if field is _TEXT:
            texts = [each for each in self._database.site.fields if each.type == "string"]
            texts = [
                *(each for each in texts if not each.many),
                self._database.site.field("comment"),
            ]
            readers = [self._reader(each) for each in texts]
            return lambda issue: [text for read in readers for text in read(issue)]
        return lambda issue: issue.all_of(field)

    def _sort_key(self, field: Field) -> Callable[[Issue], Any]:
        return _rank if field is _ISSUE else self._reader(field)

    def _meanings(self, field: Field, name: str, operand: Token | None) -> list[Any]:
        """The stored values that an operand stands for."""
        if operand is None or (field.id, operand.keyword) == ("resolution", "unresolved"):
            return [None]
        text = operand.text
        if field.type == "datetime":
            return [self._time(name, operand)]
        if field.type == "string":
            return [text]
        if field.type == "issue":
            if not (_KEY.fullmatch(text) or text.isdecimal()):
                raise Fault(f"The issue key '{text}' for field '{name}' is invalid.")
            if issue := self._database.find(text, self._caller):
                return [issue.id]
            self.unknown_keys.append(
                f"An issue with key '{text}' does not exist for field '{name}'."
            )
            return []
        found = [value for spelling, value in self._spellings(field) if spelling == text.casefold()]
        if not found:
            self.unknown_values.append(f"The value '{text}' does not exist for the field '{name}'.")
        return found

    def _spellings(self, field: Field) -> Iterator[tuple[str, str]]:
        if field.type == "user":
            yield from ((spelling, account.name) for spelling, account in site.USERS.items())
        elif field is _CATEGORY:
            for key, names in site.CATEGORIES.items():
                yield from ((str(each).casefold(), key) for each in (key, *names))
        for project in self._database.site.projects:
            for name, choice_id in (self._database.site.choices(field, project) or {}).items():
                yield from ((name.casefold(), name), (choice_id, name))

    def _time(self, name: str, operand: Token) -> datetime:
        """Only an unquoted number is milliseconds. A date has no seconds, and is in our zone."""
        text = operand.text
        with suppress(ValueError, OverflowError):
            if operand.kind == "word" and text.isdecimal():
                return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(text))
            if period := _PERIOD.fullmatch(text):
                parts = re.findall(r"(\d+)([wdhm]?)", period[2])
                span = timedelta(minutes=sum(int(many) * _MINUTES[unit] for many, unit in parts))
                return self._database.now() + (-span if period[1] == "-" else span)
            form = "%Y-%m-%d %H:%M" if " " in text else "%Y-%m-%d"
            zone = self._database.site.zone
            return datetime.strptime(text.replace("/", "-"), form).replace(tzinfo=zone)
        raise Fault(
            f"Date value '{text}' for field '{name}' is invalid. Valid formats include: "
            "'yyyy/MM/dd HH:mm', 'yyyy-MM-dd HH:mm', 'yyyy/MM/dd', 'yyyy-MM-dd', "
            "or a period format e.g. '-5d', '4w 2d'."
        )


def _error(reason: str) -> Fault:
    return Fault(f"Error in the JQL Query: {reason}")


def _tokens(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        kind, found = str(match.lastgroup), match[0]
        if kind == "other" and found in "\"'":
            raise _error("The quoted string has not been completed.")
        if kind == "other":
            raise _error(f"The character '{found}' is a reserved JQL character.")
        if kind == "quoted":
            found = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, found[1:-1])
        yield Token(kind, found)


def _unescaped(escape: re.Match[str]) -> str:
    if len(escape[1]) > 1:
        return chr(int(escape[1][1:], 16))
    if escape[1] not in _ESCAPES:
        raise _error(f"'{escape[0]}' is an illegal JQL escape sequence.")
    return _ESCAPES[escape[1]]


def _rank(issue: Issue) -> tuple[str, int]:
    project, _, number = issue.key.rpartition("-")
    return project, int(number)


def _text_search(name: str, query: str) -> Callable[[str], bool]:
    """`~` finds whole words, a "quoted phrase", or a prefix*. Its punctuation is an operator."""
    plain = re.sub(r"\\.", " ", query.casefold())
    phrases = re.findall(r'"([^"]*)"', plain)
    rest = re.sub(r'"[^"]*"', " ", plain)
    if re.search(r'["\[\]{}^\\]|^\s*[*?]|[:!+-]\s*$', rest) or rest.count("(") != rest.count(")"):
        raise Fault(f"Unable to parse the text '{query}' for field '{name}'.")
    wanted = [_words(phrase) for phrase in phrases]
    wanted += [f" {word}" + ("" if star else " ") for word, star in re.findall(r"(\w+)(\*?)", rest)]
    return lambda text: bool(wanted) and all(each in _words(text) for each in wanted)


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])
