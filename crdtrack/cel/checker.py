"""The type checker: from the tree as written to the tree that is costed and run."""

from collections.abc import Iterable
from typing import NamedTuple

from crdtrack.cel import declarations, macros
from crdtrack.cel.environment import Environment
from crdtrack.cel.inference import Inference, has_variable, is_variable, more_general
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
    walk,
)
from crdtrack.cel.types import BOOL, DYN, INT, STRING, Type, list_of, map_of, optional_of
from crdtrack.model.text import did_you_mean

_COMPARISONS = frozenset({"_<_", "_<=_", "_>_", "_>=_"})
_OPERATORS = {"_?_:_": "?:", "@in": "in", "_[_]": "[]", "_[?_]": "[?]"}
_OPERATORS |= {"@sortByAssociatedKeys": "sortBy", "cel.@mapInsert": "transformMapEntry"}


class Checked(NamedTuple):
    root: Node
    nodes: list[Node]
    """All of them, each after its children."""


def check(
    root: Node, variables: dict[str, Type], environment: Environment, most_nodes: int
) -> Checked:
    """Raises CompileError at the first fault."""
    checker = _Checker(variables, environment, most_nodes)
    checked = checker.check(root)
    for node in checker.nodes:
        node.type = checker.inference.resolved(node.type, final=True)
    return Checked(checked, checker.nodes)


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
                    return self.check(macros.expand(node))
                checked = self._call(node)
            case Select():
                checked = self._select(node)
            case Name():
                checked = self._name(node)
            case Literal():
                checked = Literal(node.at, node.kind, node.value, type=node.kind)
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
        for overload in declarations.overloads(call.function, environment):
            if overload.member != call.member or len(overload.params) != len(given):
                continue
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
