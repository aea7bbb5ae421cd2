"""Compiling an expression for one place in a schema, which checks its types."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from crdtrack.cel import declarations, syntax
from crdtrack.cel.environment import Environment
from crdtrack.cel.parser import MAX_DEPTH, parse, tokens
from crdtrack.cel.schemas import SchemaType
from crdtrack.cel.syntax import (
    Call,
    CannotJudge,
    CompileError,
    Comprehension,
    ListOf,
    Literal,
    MapOf,
    Message,
    Name,
    Node,
    Select,
    children,
    dotted_name,
    room_to_recurse,
    walk,
)
from crdtrack.cel.types import BOOL, DYN, INT, NULL, STRING, Type, list_of, map_of, optional_of
from crdtrack.model.text import as_text, did_you_mean, is_text

_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_LEVELS_PER_BRACKET = 9
_COMPARISONS = frozenset({"_<_", "_<=_", "_>_", "_>=_"})
_OPERATORS = {"_?_:_": "?:", "@in": "in", "_[_]": "[]", "_[?_]": "[?]"}
_OPERATORS |= {"@sortByAssociatedKeys": "sortBy", "cel.@mapInsert": "transformMapEntry"}
_NEVER_NULL = frozenset({"bool", "int", "uint", "double", "string", "bytes", "list", "map", "type"})
_MOST_PARTS = 2000


class Compiled(NamedTuple):
    root: Node
    uses_old_self: bool
    nodes: list[Node]
    """All of them, each after its children."""


def compile_expression(
    text: str, self_type: SchemaType, environment: Environment, optional_old_self: bool = False
) -> Compiled:
    """Parsed and checked. Raises CompileError."""
    own = self_type.type
    variables = {"self": own, "oldSelf": optional_of(own) if optional_old_self else own}
    written = parse(text)
    with room_to_recurse():
        if environment.server < 28 and _early_depth(text, written) > MAX_DEPTH:
            raise CannotJudge("it may be too deep for Kubernetes before 1.28")
        if environment.server < 33 and _names_accumulator(text, written):
            raise CannotJudge(f"`{syntax.OLD_ACCUMULATOR}` is the server's own variable in a loop")
        # `optMap` repeats its receiver, so a chain of them doubles at each link.
        checker = _Checker(variables, environment, most_nodes=10_000 + 3 * len(text))
        root, nodes = checker.check(written), checker.nodes
        for node in nodes:
            node.type = checker.inference.resolved(node.type, final=True)
    uses_old_self = "oldSelf" in text and any(
        isinstance(node, Name) and node.name == "oldSelf" for node in nodes
    )
    return Compiled(root, uses_old_self, nodes)


def _names_accumulator(text: str, written: Node) -> bool:
    name = syntax.OLD_ACCUMULATOR
    return name in text and any(isinstance(n, Name) and n.name == name for n in walk(written))


def _early_depth(text: str, written: Node) -> int:
    """At least the depth that early servers count: each rule of the grammar is a level to them."""
    brackets = max(accumulate(_BRACKETS.get(token.kind, 0) for token in tokens(text)))
    return _LEVELS_PER_BRACKET * (brackets + 2) + _height(written)


def _height(node: Node) -> int:
    return 1 + max([_height(child) for child in children(node)], default=0)


class _Checker:
    def __init__(
        self, variables: dict[str, Type], environment: Environment, most_nodes: int
    ) -> None:
        self._most_nodes = most_nodes
        self.nodes: list[Node] = []
        self.inference = Inference(environment)
        self._environment = self._comparing = environment
        self._variables = variables
        self._constants = declarations.constants(environment)
        self._functions = declarations.function_names(environment)
        self._macros = declarations.macros(environment)

    def check(self, node: Node) -> Node:
        checked: Node
        match node:
            case Call():
                if self._is_macro(node):
                    return self.check(syntax.expand(node))
                checked = self._call(node)
            case Select():
                checked = self._select(node)
            case Name():
                checked = self._name(node)
            case Literal():
                checked = self._literal(node)
            case ListOf():
                checked = self._list(node)
            case MapOf():
                checked = self._map(node)
            case Comprehension():
                checked = self._comprehension(node)
            case Message() if node.name.lstrip(".").startswith("google.protobuf."):
                raise CannotJudge("it builds a protobuf message", node.at)
            case _:
                raise CompileError(
                    "a rule cannot build an object; for a map, drop the name", node.at
                )
        self.nodes.append(checked)
        if len(self.nodes) > self._most_nodes:
            raise CannotJudge("its macros expand too far")
        return checked

    def _is_macro(self, call: Call) -> bool:
        if call.member:
            return (call.function, len(call.args) - 1) in self._macros
        return call.function == "has" and len(call.args) == 1

    def _literal(self, node: Literal) -> Literal:
        value = node.value
        if isinstance(value, str) and not is_text(value):
            if self._environment.server >= 33:
                message = r"a surrogate such as `\ud83d` is no character; write `\U` and 8 digits"
                raise CompileError(message, node.at)
            value = as_text(value)
        return Literal(node.at, node.kind, value, type=node.kind)

    def _name(self, node: Name) -> Name:
        name = node.name.removeprefix(".")
        type_ = self._variables.get(name) or self._constants.get(name)
        if type_ is None:
            hint = _did_you_mean(name, self._variables) or f"; a field is written `self.{name}`"
            raise CompileError(f"`{name}` is not declared{hint}", node.at)
        return Name(node.at, name, type=type_)

    def _select(self, node: Select) -> Node:
        # Every dotted constant ends in a capitalized word.
        if node.field[0].isupper() and (name := dotted_name(node)):
            name = name.removeprefix(".")
            if name in self._constants:
                return Name(node.at, name, type=self._constants[name])
        operand = self.check(node.operand)
        type_ = self._field_type(operand, node.field, node.at, optional=False)
        return Select(node.at, operand, node.field, node.test, type=BOOL if node.test else type_)

    def _field_type(self, operand: Node, field: str, at: int, *, optional: bool) -> Type:
        holder = self.inference.resolved(operand.type)
        if holder.name == "optional_type":
            holder, optional = holder.params[0], True
        if holder.fields is not None:
            type_ = holder.fields.field_type(field)
            if type_ is None:
                hint = _did_you_mean(field, holder.fields.field_names())
                hint = hint or "; rules see only the properties that the schema gives a type"
                raise CompileError(f"there is no field `{field}`{hint}", at)
        elif holder.name == "map":
            type_ = holder.params[1]
        elif holder == DYN or is_variable(holder):
            self.inference.fits([DYN], [holder])
            type_ = DYN
        else:
            raise CompileError(f"a value of type {self._said(holder)} has no field `{field}`", at)
        return optional_of(type_) if optional else type_

    def _call(self, node: Call) -> Call:
        function, member, given = node.function.removeprefix("."), node.member, node.args
        if function == "_?._":
            return self._optional_select(node)
        if member and isinstance(given[0], Name):
            qualified = f"{given[0].name.removeprefix('.')}.{function}"
            if qualified in self._functions:
                function, member, given = qualified, False, given[1:]
        if function not in self._functions:
            known = [*self._functions, *(name for name, _ in self._macros)]
            if function in (*known, "has"):
                raise CompileError(f"`{function}` does not take these arguments", node.at)
            hint = _did_you_mean(function, known)
            raise CompileError(f"there is no function `{_spoken(function)}`{hint}", node.at)
        # The server comes to the receiver last, and the order decides what a variable becomes.
        args = [self.check(arg) for arg in given[member:]]
        if member:
            args.insert(0, self.check(given[0]))
        call = Call(node.at, function, tuple(args), member)
        self._resolve(call)
        return call

    def _optional_select(self, node: Call) -> Call:
        self._need_optionals(node.at)
        operand, field = map(self.check, node.args)
        assert isinstance(field, Literal)
        type_ = self._field_type(operand, str(field.value), node.at, optional=True)
        overloads = ("select_optional_field",)
        return Call(node.at, node.function, (operand, field), False, overloads, type=type_)

    def _need_optionals(self, at: int) -> None:
        if "optional.of" not in self._functions:
            raise CompileError("there are no optional values", at)

    def _resolve(self, call: Call) -> None:
        """Notes every overload that fits. If their results differ, the call's type is dyn."""
        given = [arg.type for arg in call.args]
        environment = self._comparing if call.function in _COMPARISONS else self._environment
        names = tuple(map(_settled_name, given))
        for overload in _candidates(call.function, call.member, names, environment):
            result, *wanted = overload.result, *overload.params
            if overload.generic:
                result, *wanted = self.inference.fresh([result, *wanted])
            if self.inference.fits(given, wanted):
                result = self.inference.resolved(result)
                call.type = result if not call.overloads or result == call.type else DYN
                call.overloads += (overload.id,)
        if not call.overloads:
            raise self._misfit(call)

    def _misfit(self, call: Call) -> CompileError:
        given = [self._said(arg.type) for arg in call.args]
        if call.function in ("_&&_", "_||_", "_?_:_"):
            tests = call.args[:1] if call.function == "_?_:_" else call.args
            for test, said in zip(tests, given, strict=False):
                if not self.inference.fits([test.type], [BOOL]):
                    return CompileError(f"a bool is needed here, not {said}", test.at)
            return CompileError(f"the branches differ in type: {' and '.join(given[1:])}", call.at)
        name = _spoken(call.function)
        if name != call.function:
            alike = len(given) == 2 and given[0] == given[1] and "object" in given[0]
            hint = "; objects from two places in the schema differ in type" if alike else ""
            return CompileError(f"`{name}` does not apply to {' and '.join(given)}{hint}", call.at)
        forms = [
            _signature(name, overload.member, list(map(self._said, overload.params)))
            for overload in declarations.overloads(name, self._environment)
        ]
        message = f"there is no `{_signature(name, call.member, given)}`, only {', '.join(forms)}"
        return CompileError(message, call.at)

    def _said(self, type_: Type) -> str:
        return str(self.inference.resolved(type_, final=True))

    def _list(self, node: ListOf) -> ListOf:
        items = tuple(map(self.check, node.items))
        type_ = list_of(self._common_type(items, node.optional))
        return ListOf(node.at, items, node.optional, type=type_)

    def _map(self, node: MapOf) -> MapOf:
        keys, values = tuple(map(self.check, node.keys)), tuple(map(self.check, node.values))
        type_ = map_of(
            self._common_type(keys, frozenset()), self._common_type(values, node.optional)
        )
        return MapOf(node.at, keys, values, node.optional, type=type_)

    def _common_type(self, members: tuple[Node, ...], optional: frozenset[int]) -> Type:
        common = None
        for index, member in enumerate(members):
            type_ = member.type
            if index in optional:
                self._need_optionals(member.at)
                if type_.name == "optional_type":
                    type_ = type_.params[0]
                elif type_ != DYN:
                    message = f"after `?` an optional is needed, not {self._said(type_)}"
                    raise CompileError(message, member.at)
            if common is None:
                common = type_
            elif self.inference.fits([common], [type_]):
                common = more_general(common, type_)
            elif self._environment.server >= 29:
                # Later servers look for mixed literals afterwards, and spare those of `format`.
                common = DYN
            else:
                raise mixed_literal(self._said(common), self._said(type_), member.at)
        return common or self.inference.variable()

    def _comprehension(self, node: Comprehension) -> Comprehension:
        over, start = self.check(node.over), self.check(node.start)
        if node.macro.startswith("opt") and self._environment.server < 32:
            _check_repeatable(children(start)[0], node.macro)
        # Servers that forbid `1 < 1.5` forget to, from the first macro on.
        if self._environment.libraries < declarations.MIXED_NUMBERS:
            self._comparing = self._environment._replace(libraries=declarations.MIXED_NUMBERS)
        outside = self._variables
        accumulating = outside | {node.accumulator: start.type}
        elements = zip(node.variables, self._element_types(node, over), strict=False)
        self._variables = accumulating | dict(elements)
        condition, step = self.check(node.condition), self.check(node.step)
        if not self.inference.fits([start.type], [step.type]):
            raise CompileError(f"`{node.macro}` cannot collect {self._said(step.type)}", node.at)
        self._variables = accumulating
        result = self.check(node.result)
        self._variables = outside
        parts = (node.variables, node.accumulator, start, condition, step, result)
        type_ = self.inference.resolved(result.type)
        return Comprehension(node.at, node.macro, over, *parts, type=type_)

    def _element_types(self, node: Comprehension, over: Node) -> tuple[Type, ...]:
        type_ = self.inference.resolved(over.type)
        if type_.name == "list":
            return (INT, *type_.params) if len(node.variables) == 2 else type_.params
        if type_.name == "map":
            return type_.params
        if type_ == DYN or is_variable(type_):
            self.inference.fits([DYN], [type_])
            return DYN, DYN
        hint = "; `split('')` gives its characters" if type_ == STRING else ""
        message = f"`{node.macro}` needs a list or a map, not {self._said(type_)}{hint}"
        raise CompileError(message, node.at)


@lru_cache(maxsize=1024)
def _candidates(
    function: str, member: bool, names: tuple[str | None, ...], environment: Environment
) -> list[declarations.Overload]:
    """The overloads that the names of the arguments' types do not rule out. `<` has dozens."""
    return [
        overload
        for overload in declarations.overloads(function, environment)
        if overload.member == member
        and len(overload.params) == len(names)
        and all(
            given is None or wanted in (None, given)
            for given, wanted in zip(names, map(_settled_name, overload.params), strict=True)
        )
    ]


def _settled_name(type_: Type) -> str | None:
    """None if it can fit a type of another name."""
    return None if type_ in (DYN, NULL) or is_variable(type_) else type_.name


def _check_repeatable(receiver: Node, macro: str) -> None:
    """Early servers check the receiver twice, and fail if it gets new type variables each time."""
    for node in walk(receiver):
        if has_variable(node.type):
            raise CompileError(f"the server fails on this value before `{macro}`", node.at)


def mixed_literal(first: str, other: str, at: int) -> CompileError:
    message = f"a list or map that began with {first} cannot hold {other}; wrap each in `dyn()`"
    return CompileError(message, at)


def _spoken(function: str) -> str:
    return _OPERATORS.get(function) or (function if function[0].isalpha() else function.strip("_"))


def _signature(name: str, member: bool, types: list[str]) -> str:
    return f"{types[0] + '.' if member else ''}{name}({', '.join(types[member:])})"


def _did_you_mean(name: str, known: Iterable[str]) -> str:
    names = sorted(one for one in known if "@" not in one)
    return did_you_mean(f"__{name}__" if f"__{name}__" in names else name[:80], names)


def is_variable(type_: Type) -> bool:
    return type_.name[0] == "?"


def has_variable(type_: Type) -> bool:
    return is_variable(type_) or any(map(has_variable, type_.params))


def more_general(one: Type, other: Type) -> Type:
    return one if _covers(one, other) else other


def _covers(one: Type, other: Type) -> bool:
    if one == DYN or is_variable(one):
        return True
    if one.name != other.name or one.fields is not other.fields:
        return False
    return one.name == "type" or all(map(_covers, one.params, other.params))


class Inference:
    """The type variables of one expression. A variable widens when a more general type meets it."""

    def __init__(self, environment: Environment) -> None:
        self._null_fits_both_ways = environment.server >= 29
        self._solved: dict[str, Type] = {}
        self._undo: list[tuple[str, Type | None]] = []
        self._variables = 0
        self._parts = 0

    def variable(self) -> Type:
        self._variables += 1
        return Type(f"?{self._variables}")

    def fresh(self, declared: Sequence[Type]) -> list[Type]:
        """The types of a signature, with variables that no other call shares."""
        self._variables += 1
        return [self._renamed(type_) for type_ in declared]

    def _renamed(self, type_: Type) -> Type:
        if type_.params:
            return Type(type_.name, tuple(map(self._renamed, type_.params)))
        return Type(f"{type_.name}{self._variables}") if is_variable(type_) else type_

    def fits(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        """If they do not, nothing is learned of any variable."""
        self._undo.clear()
        if all(map(self._fits, given, wanted)):
            return True
        for name, before in reversed(self._undo):
            if before is None:
                del self._solved[name]
            else:
                self._solved[name] = before
        return False

    def resolved(self, type_: Type, *, final: bool = False) -> Type:
        """With what is known of its variables. If `final`, those still unknown are dyn."""
        if not type_.params and type_.name[0] != "?":
            return type_
        self._parts = 0
        return self._resolved(type_, final)

    def _resolved(self, type_: Type, final: bool) -> Type:
        # A chain of macros can double a type at each step.
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise CannotJudge("its types are too involved")
        if type_.params:
            return Type(type_.name, tuple([self._resolved(one, final) for one in type_.params]))
        if type_.name in self._solved:
            return self._resolved(self._solved[type_.name], final)
        return DYN if final and is_variable(type_) else type_

    def _fits(self, given: Type, wanted: Type) -> bool:
        if given is wanted:
            return True
        if is_variable(wanted):
            was_solved = wanted.name in self._solved
            if self._solve(wanted, given):
                return True
            if was_solved:
                return False
        if is_variable(given):
            return self._solve(given, wanted)
        if given == DYN or wanted == DYN:
            return True
        if given == NULL:
            return wanted.name not in _NEVER_NULL
        if wanted == NULL and self._null_fits_both_ways:
            return given.name not in _NEVER_NULL
        if given.name != wanted.name or given.fields is not wanted.fields:
            return False
        return given.name == "type" or all(map(self._fits, given.params, wanted.params))

    def _solve(self, variable: Type, type_: Type) -> bool:
        known = self._solved.get(variable.name)
        if type_ in (variable, known):
            return True
        if known is not None:
            if not self._fits(type_, known):
                return False
            type_ = more_general(type_, known)
        if self._occurs(variable, type_):
            return known is not None
        self._undo.append((variable.name, self._solved.get(variable.name)))
        self._solved[variable.name] = type_
        return True

    def _occurs(self, variable: Type, within: Type) -> bool:
        if within == variable:
            return True
        if within.name in self._solved:
            return self._occurs(variable, self._solved[within.name])
        return any(self._occurs(variable, one) for one in within.params)
