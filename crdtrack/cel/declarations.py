"""The functions, macros and type names that a rule may use, by the release that brought them.

A signature reads `receiver.function(arguments) result id`. `A` and `B` stand for any type. The
ids are the server's own, since costs depend on them.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from crdtrack.cel import types
from crdtrack.cel.environment import Environment
from crdtrack.cel.types import Type

IP = Type("net.IP")
CIDR = Type("net.CIDR")
URL = Type("kubernetes.URL")
QUANTITY = Type("kubernetes.Quantity")
FORMAT = Type("kubernetes.NamedFormat")
SEMVER = Type("kubernetes.Semver")
VARIABLES = {"A": Type("?A"), "B": Type("?B")}
"""A type whose name begins with `?` is a variable, which the checker solves."""
MIXED_NUMBERS = 28
"""The release whose library lets `<` compare an int with a double."""

_NAMED = VARIABLES | {
    "duration": types.DURATION,
    "timestamp": types.TIMESTAMP,
    "ip": IP,
    "cidr": CIDR,
    "url": URL,
    "quantity": QUANTITY,
    "format": FORMAT,
    "semver": SEMVER,
}
_NUMBERS = ("int", "uint", "double")
_ORDERED = (*_NUMBERS, "bool", "duration", "timestamp", "string", "bytes")
_IN_IDS = {"int": "int64", "uint": "uint64"}
_COMPARISONS = {"<": "less", "<=": "less_equals", ">": "greater", ">=": "greater_equals"}
_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "modulo"}
_CONVERSIONS = {
    "bool": ("bool", "string"),
    "bytes": ("bytes", "string"),
    "double": (*_NUMBERS, "string"),
    "duration": ("duration", "int", "string"),
    "int": (*_NUMBERS, "duration", "string", "timestamp"),
    "string": _ORDERED,
    "timestamp": ("timestamp", "int", "string"),
    "uint": (*_NUMBERS, "string"),
}
CONVERSIONS = frozenset({*_CONVERSIONS, "dyn", "type"})
_DATE_PARTS = {
    "getFullYear": "year",
    "getMonth": "month",
    "getDayOfYear": "day_of_year",
    "getDayOfMonth": "day_of_month",
    "getDate": "day_of_month_1_based",
    "getDayOfWeek": "day_of_week",
}
_TIME_PARTS = {
    f"get{part}": part.lower() for part in ("Hours", "Minutes", "Seconds", "Milliseconds")
}
_FORMAT_NAMES = (
    *("dns1123Label", "dns1123Subdomain", "dns1035Label", "qualifiedName", "labelValue"),
    *("dns1123LabelPrefix", "dns1123SubdomainPrefix", "dns1035LabelPrefix"),
    *("uri", "uuid", "byte", "date", "datetime"),
)

_FIRST = """
_?_:_(bool,A,A) A conditional
_&&_(bool,bool) bool logical_and
_||_(bool,bool) bool logical_or
!_(bool) bool logical_not
@not_strictly_false(bool) bool not_strictly_false
_==_(A,A) bool equals
_!=_(A,A) bool not_equals
-_(double) double negate_double
-_(int) int negate_int64
_+_(bytes,bytes) bytes add_bytes
_+_(duration,duration) duration add_duration_duration
_+_(duration,timestamp) timestamp add_duration_timestamp
_+_(timestamp,duration) timestamp add_timestamp_duration
_+_(list<A>,list<A>) list<A> add_list
_+_(string,string) string add_string
_-_(duration,duration) duration subtract_duration_duration
_-_(timestamp,duration) timestamp subtract_timestamp_duration
_-_(timestamp,timestamp) duration subtract_timestamp_timestamp
_[_](list<A>,int) A index_list
_[_](map<A,B>,A) B index_map
@in(A,list<A>) bool in_list
@in(A,map<A,B>) bool in_map
size(bytes) int size_bytes
size(list<A>) int size_list
size(map<A,B>) int size_map
size(string) int size_string
bytes.size() int bytes_size
list<A>.size() int list_size
map<A,B>.size() int map_size
string.size() int string_size
type(A) type<A> type
dyn(A) dyn to_dyn
string.contains(string) bool contains_string
string.endsWith(string) bool ends_with_string
string.startsWith(string) bool starts_with_string
string.matches(string) bool matches_string
url(string) url string_to_url
isURL(string) bool is_url_string
url.getScheme() string url_get_scheme
url.getHost() string url_get_host
url.getHostname() string url_get_hostname
url.getPort() string url_get_port
url.getEscapedPath() string url_get_escaped_path
url.getQuery() map<string,list<string>> url_get_query
string.find(string) string string_find_string
string.findAll(string) list<string> string_find_all_string
string.findAll(string,int) list<string> string_find_all_string_int
list<A>.indexOf(A) int list_a_index_of_int
list<A>.lastIndexOf(A) int list_a_last_index_of_int
string.charAt(int) string string_char_at_int
string.indexOf(string) int string_index_of_string
string.indexOf(string,int) int string_index_of_string_int
string.lastIndexOf(string) int string_last_index_of_string
string.lastIndexOf(string,int) int string_last_index_of_string_int
string.lowerAscii() string string_lower_ascii
string.upperAscii() string string_upper_ascii
string.replace(string,string) string string_replace_string_string
string.replace(string,string,int) string string_replace_string_string_int
string.split(string) list<string> string_split_string
string.split(string,int) list<string> string_split_string_int
string.substring(int) string string_substring_int
string.substring(int,int) string string_substring_int_int
string.trim() string string_trim
list<string>.join() string list_join
list<string>.join(string) string list_join_string
"""
# No rule of a CRD has an authorizer, but a value of type dyn may pose as one.
_AUTHORIZER = """
Authorizer.path(string) PathCheck authorizer_path
Authorizer.group(string) GroupCheck authorizer_group
Authorizer.serviceAccount(string,string) Authorizer authorizer_serviceaccount
GroupCheck.resource(string) ResourceCheck groupcheck_resource
ResourceCheck.subresource(string) ResourceCheck resourcecheck_subresource
ResourceCheck.namespace(string) ResourceCheck resourcecheck_namespace
ResourceCheck.name(string) ResourceCheck resourcecheck_name
PathCheck.check(string) Decision pathcheck_check
ResourceCheck.check(string) Decision resourcecheck_check
Decision.errored() bool decision_errored
Decision.error() string decision_error
Decision.allowed() bool decision_allowed
Decision.reason() string decision_reason
"""
_OPTIONALS = """
optional.of(A) optional<A> optional_of
optional.ofNonZeroValue(A) optional<A> optional_ofNonZeroValue
optional.none() optional<A> optional_none
optional<A>.value() A optional_value
optional<A>.hasValue() bool optional_hasValue
optional<A>.or(optional<A>) optional<A> optional_or_optional
optional<A>.orValue(A) A optional_orValue_value
_[?_](list<A>,int) optional<A> list_optindex_optional_int
_[?_](optional<list<A>>,int) optional<A> optional_list_optindex_optional_int
_[?_](map<A,B>,A) optional<B> map_optindex_optional_value
_[?_](optional<map<A,B>>,A) optional<B> optional_map_optindex_optional_value
_[_](optional<list<A>>,int) optional<A> optional_list_index_int
_[_](optional<map<A,B>>,A) optional<B> optional_map_index_value
"""
_MORE_OPTIONALS = """
list<A>.first() optional<A> list_first
list<A>.last() optional<A> list_last
optional.unwrap(list<optional<A>>) list<A> optional_unwrap
list<optional<A>>.unwrapOpt() list<A> optional_unwrapOpt
"""
_QUANTITIES = """
quantity(string) quantity string_to_quantity
isQuantity(string) bool is_quantity_string
sign(quantity) int quantity_sign
quantity.isGreaterThan(quantity) bool quantity_is_greater_than
quantity.isLessThan(quantity) bool quantity_is_less_than
quantity.compareTo(quantity) int quantity_compare_to
quantity.asApproximateFloat() double quantity_get_float
quantity.asInteger() int quantity_get_int
quantity.isInteger() bool quantity_is_integer
quantity.add(quantity) quantity quantity_add
quantity.add(int) quantity quantity_add_int
quantity.sub(quantity) quantity quantity_sub
quantity.sub(int) quantity quantity_sub_int
"""
_SETS_AND_STRINGS = """
string.format(list<dyn>) string string_format
strings.quote(string) string strings_quote
sets.contains(list<A>,list<A>) bool list_sets_contains_list
sets.equivalent(list<A>,list<A>) bool list_sets_equivalent_list
sets.intersects(list<A>,list<A>) bool list_sets_intersects_list
"""
_NETWORKS = """
ip(string) ip string_to_ip
isIP(string) bool is_ip
ip.isCanonical(string) bool ip_is_canonical
string(ip) string ip_to_string
ip.family() int ip_family
ip.isUnspecified() bool ip_is_unspecified
ip.isLoopback() bool ip_is_loopback
ip.isLinkLocalMulticast() bool ip_is_link_local_multicast
ip.isLinkLocalUnicast() bool ip_is_link_local_unicast
ip.isGlobalUnicast() bool ip_is_global_unicast
cidr(string) cidr string_to_cidr
isCIDR(string) bool is_cidr
string(cidr) string cidr_to_string
cidr.containsIP(string) bool cidr_contains_ip_string
cidr.containsIP(ip) bool cidr_contains_ip_ip
cidr.containsCIDR(string) bool cidr_contains_cidr_string
cidr.containsCIDR(cidr) bool cidr_contains_cidr
cidr.ip() ip cidr_ip
cidr.prefixLength() int cidr_prefix_length
cidr.masked() cidr cidr_masked
"""
_FORMATS = """
format.named(string) optional<format> format-named
format.validate(string) optional<list<string>> format-validate
"""
_SELECTORS = """
ResourceCheck.fieldSelector(string) ResourceCheck authorizer_fieldselector
ResourceCheck.labelSelector(string) ResourceCheck authorizer_labelselector
"""
_MAP_BUILDING = """
cel.@mapInsert(map<A,B>,A,B) map<A,B> @mapInsert_map_key_value
cel.@mapInsert(map<A,B>,map<A,B>) map<A,B> @mapInsert_map_map
"""
_VERSIONS = """
semver(string) semver string_to_semver
semver(string,bool) semver string_bool_to_semver
isSemver(string) bool is_semver_string
isSemver(string,bool) bool is_semver_string_bool
semver.isGreaterThan(semver) bool semver_is_greater_than
semver.isLessThan(semver) bool semver_is_less_than
semver.compareTo(semver) int semver_compare_to
semver.major() int semver_major
semver.minor() int semver_minor
semver.patch() int semver_patch
"""
_LISTS = """
list<A>.slice(int,int) list<A> list_slice
list<list<A>>.flatten() list<A> list_flatten
list<dyn>.flatten(int) list<dyn> list_flatten_int
list<A>.reverse() list<A> list_reverse
list<A>.distinct() list<A> list_distinct
lists.range(int) list<int> lists_range
"""
# Before these dots stands a namespace, not a receiver.
_NAMESPACED = ("optional.", "sets.", "strings.", "lists.", "cel.", "ip.isCanonical", "format.")

# Each macro with its number of arguments, and the release of its library.
_MACROS = {
    **dict.fromkeys([(name, 2) for name in ("all", "exists", "exists_one", "filter", "map")], 0),
    ("map", 3): 0,
    ("optMap", 2): 28,
    ("optFlatMap", 2): 28,
    **dict.fromkeys([(name, 3) for name in ("all", "exists", "exists_one", "existsOne")], 32),
    **{(f"transform{to}", count): 32 for to in ("List", "Map", "MapEntry") for count in (3, 4)},
    ("sortBy", 2): 34,
}


class Overload(NamedTuple):
    id: str
    member: bool
    params: tuple[Type, ...]
    """The receiver comes first."""
    result: Type
    generic: bool


@cache
def overloads(function: str, environment: Environment) -> tuple[Overload, ...]:
    """Only for a name in `function_names`, which keeps this cache small."""
    return tuple(map(_overload, _signatures(environment)[function]))


@cache
def function_names(environment: Environment) -> frozenset[str]:
    return frozenset(_signatures(environment))


@cache
def macros(environment: Environment) -> frozenset[tuple[str, int]]:
    """Those with a receiver, each with its number of arguments."""
    return frozenset(macro for macro, since in _MACROS.items() if environment.libraries >= since)


@cache
def constants(environment: Environment) -> dict[str, Type]:
    """The type of each name that needs no declaring. Most stand for a type themselves."""
    meant = [*map(_type, (*_ORDERED, "null_type", "type", "list<dyn>", "map<dyn,dyn>"))]
    meant.append(Type("google.protobuf.Empty"))
    if environment.server >= 31:
        meant.append(_type("optional<dyn>"))
    if environment.libraries >= 30:
        meant += IP, CIDR
    values = {"google.protobuf.NullValue.NULL_VALUE": types.INT}
    if environment.server < 32:
        # These servers mistake the two names for variables, which never have a value.
        values |= {"duration": types.DURATION, "timestamp": types.TIMESTAMP}
    return {one.name: types.type_of(one) for one in meant} | values


@cache
def _signatures(environment: Environment) -> dict[str, list[str]]:
    """Grouped by function, and not yet parsed: most rules use only a few."""
    libraries = environment.libraries
    by_release = (
        (
            0,
            "\n".join(
                (*_operators(mixed_numbers=libraries >= MIXED_NUMBERS), *_families(), _FIRST)
            ),
        ),
        (0, "matches(string,string) bool matches" if environment.server >= 28 else ""),
        (27, _AUTHORIZER),
        (28, _OPTIONALS + _QUANTITIES + (_MORE_OPTIONALS if environment.server >= 33 else "")),
        (29, _SETS_AND_STRINGS),
        (30, _NETWORKS),
        (31, _FORMATS + "".join(f"format.{name}() format {name}\n" for name in _FORMAT_NAMES)),
        (31, _SELECTORS if environment.server >= 32 else ""),
        (32, _MAP_BUILDING),
        (33, _VERSIONS),
        (34, _LISTS + "\n".join(_sorting())),
        (37, "dyn.includes(dyn) bool list_includes_dyn_dyn"),
    )
    grouped: dict[str, list[str]] = {}
    for since, text in by_release:
        for line in filter(None, text.splitlines()) if libraries >= since else ():
            grouped.setdefault(_receiver_and_name(line)[1], []).append(line)
    return grouped


def _operators(*, mixed_numbers: bool) -> Iterator[str]:
    for sign, word in _COMPARISONS.items():
        for left in _ORDERED:
            name = f"{word}_{_IN_IDS.get(left, left)}"
            yield f"_{sign}_({left},{left}) bool {name}"
            for right in _NUMBERS if mixed_numbers and left in _NUMBERS else ():
                if right != left:
                    yield f"_{sign}_({left},{right}) bool {name}_{_IN_IDS.get(right, right)}"
    for sign, word in _ARITHMETIC.items():
        for one in ("int", "uint") if sign == "%" else _NUMBERS:
            yield f"_{sign}_({one},{one}) {one} {word}_{_IN_IDS.get(one, one)}"


def _families() -> Iterator[str]:
    """The functions that differ only in a type or a name."""
    for to, sources in _CONVERSIONS.items():
        for one in sources:
            yield f"{to}({one}) {to} {_IN_IDS.get(one, one)}_to_{_IN_IDS.get(to, to)}"
    for getter, part in (_DATE_PARTS | _TIME_PARTS).items():
        yield f"timestamp.{getter}() int timestamp_to_{part}"
        zoned = "seconds_tz" if part == "seconds" else f"{part}_with_tz"
        yield f"timestamp.{getter}(string) int timestamp_to_{zoned}"
        if getter in _TIME_PARTS:
            yield f"duration.{getter}() int duration_to_{part}"
    for one in _ORDERED:
        yield f"list<{one}>.isSorted() bool list_{one}_is_sorted_bool"
        for name in ("min", "max", "sum") if one in (*_NUMBERS, "duration") else ("min", "max"):
            yield f"list<{one}>.{name}() {one} list_{one}_{name}_{one}"


def _sorting() -> Iterator[str]:
    for one in _ORDERED:
        name = f"list_{_type(one).name}_sort"
        yield f"list<{one}>.sort() list<{one}> {name}"
        yield f"list<A>.@sortByAssociatedKeys(list<{one}>) list<A> {name}ByAssociatedKeys"


def _receiver_and_name(signature: str) -> tuple[str, str]:
    head = signature.partition("(")[0]
    if head.startswith(_NAMESPACED) and head != "format.validate":
        return "", head
    receiver, _, name = head.rpartition(".")
    return receiver, name


def _overload(signature: str) -> Overload:
    call, result, overload_id = signature.split()
    receiver = _receiver_and_name(signature)[0]
    params = _types(f"{receiver},{call.partition('(')[2]}")
    generic = bool(re.search(r"\b[AB]\b", f"{call} {result}"))
    return Overload(overload_id, bool(receiver), params, _type(result), generic)


def _type(text: str) -> Type:
    return _types(text)[0]


def _types(text: str) -> tuple[Type, ...]:
    levels: list[list[Type]] = [[]]
    for word in re.findall(r"\w+|[<>]", text):
        if word == "<":
            levels.append([])
        elif word == ">":
            params = tuple(levels.pop())
            levels[-1][-1] = levels[-1][-1]._replace(params=params)
        else:
            name = "optional_type" if word == "optional" else word
            levels[-1].append(_NAMED.get(word) or Type(name))
    return tuple(levels[0])
