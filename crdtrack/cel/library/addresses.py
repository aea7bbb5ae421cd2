"""IP addresses and CIDRs, read as strictly as by Go's `netip`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from math import ceil
from string import hexdigits

from crdtrack.cel.library import function, succeeds
from crdtrack.cel.library.standard import whole_number
from crdtrack.cel.values import EvaluationError, Opaque, no_overload, quoted

_CONVERSION = "parse error during conversion from string"
_SHORT_GROUPS = 32
"""Before Kubernetes 1.32, a group of an IPv6 address may have any number of leading zeros."""
_BEFORE_ANY_SUBNET = {"until": 32, "patch": 4}
"""Before Kubernetes 1.32.4, a network contains only those that start at its first address."""
_MAPPED = "IPv4-mapped IPv6 address {} is not allowed"


@dataclass(frozen=True, slots=True)
class Address(Opaque):
    type_name = "net.IP"
    number: int
    bits: int

    def __str__(self) -> str:
        return str(IPv4Address(self.number) if self.bits == 32 else IPv6Address(self.number))

    def metered_size(self) -> int:
        return self.bits // 8

    @property
    def is_mapped(self) -> bool:
        return self.number >> 32 == 0xFFFF


@dataclass(frozen=True, slots=True)
class Cidr(Opaque):
    type_name = "net.CIDR"
    address: Address
    length: int

    def metered_size(self) -> int:
        return ceil(self.length / 8)

    def masked(self) -> "Cidr":
        bits = self.address.bits
        spare = bits - self.length
        return Cidr(Address(self.address.number >> spare << spare, bits), self.length)

    def covers(self, address: Address) -> bool:
        spare = address.bits - self.length
        same_family = address.bits == self.address.bits
        return same_family and address.number >> spare == self.address.number >> spare


class _Malformed(Exception):
    def __init__(self, problem: str, at: str = "") -> None:
        super().__init__(f"{problem} (at {quoted(at)})" if at else problem)


def read_address(text: str, *, padded: bool = False) -> Address:
    """Without its zone, if it has one. `padded` allows groups of more than four digits."""
    mark = re.search("[.:%]", text)
    try:
        if not mark or mark[0] == "%":
            raise _Malformed("missing IPv6 address" if mark else "unable to parse IP")
        if mark[0] == ".":
            return Address(_version_4(text), 32)
        return Address(_version_6(text, padded), 128)
    except _Malformed as error:
        raise EvaluationError(f"ParseAddr({quoted(text)}): {error}") from None


def _version_4(text: str) -> int:
    fields = [""]
    for at, character in enumerate(text):
        if character in "0123456789":
            if fields[-1] == "0":
                raise _Malformed("IPv4 field has octet with leading zero")
            fields[-1] += character
            if int(fields[-1]) > 255:
                raise _Malformed("IPv4 field has value >255")
        elif character != ".":
            raise _Malformed("unexpected character", text[at:])
        elif not fields[-1] or at == len(text) - 1:
            raise _Malformed("IPv4 field must have at least one digit", text[at:])
        elif len(fields) == 4:
            raise _Malformed("IPv4 address too long")
        else:
            fields.append("")
    if len(fields) < 4:
        raise _Malformed("IPv4 address too short")
    return int.from_bytes(bytes(map(int, fields)))


def _version_6(text: str, padded: bool) -> int:
    rest, percent, zone = text.partition("%")
    if percent and not zone:
        raise _Malformed("zone must be a non-empty string")
    groups: list[int] = []
    gap = 0 if rest.startswith("::") else None
    rest = rest.removeprefix("::")
    while rest and len(groups) < 8:
        rest = _read_group(rest, groups, has_gap=gap is not None, padded=padded)
        if rest.startswith("::"):
            if gap is not None:
                raise _Malformed("multiple :: in address", rest[1:])
            gap, rest = len(groups), rest[1:]
        rest = rest[1:]
    if rest:
        raise _Malformed("trailing garbage after address", rest)
    if gap is None and len(groups) < 8:
        raise _Malformed("address string too short")
    if gap is not None:
        if len(groups) == 8:
            raise _Malformed("the :: must expand to at least one field of zeros")
        groups[gap:gap] = [0] * (8 - len(groups))
    return sum(group << 16 * place for place, group in enumerate(reversed(groups)))


def _read_group(text: str, groups: list[int], *, has_gap: bool, padded: bool) -> str:
    """Adds the group that the text starts with, and returns the rest from its colon."""
    rest = text.lstrip(hexdigits)
    digits = text.removesuffix(rest)
    if padded and len(digits.lstrip("0")) > 4:
        raise _Malformed("IPv6 field has value >=2^16", text)
    if not padded and len(digits) > 4:
        raise _Malformed("each group must have 4 or less digits", text)
    if not digits:
        raise _Malformed("each colon-separated field must have at least one digit", text)
    if rest.startswith("."):
        if not has_gap and len(groups) != 6:
            problem = "embedded IPv4 address must replace the final 2 fields of the address"
            raise _Malformed(problem, text)
        if len(groups) > 6:
            problem = "too many hex fields to fit an embedded IPv4 at the end of the address"
            raise _Malformed(problem, text)
        groups += divmod(_version_4(text), 2**16)
        return ""
    if rest[:1] not in ("", ":"):
        raise _Malformed("unexpected character, want colon", rest)
    if rest == ":":
        raise _Malformed("colon must be followed by more characters", rest)
    groups.append(int(digits, 16))
    return rest


def _ip(text: str, *, padded: bool) -> Address:
    try:
        address = read_address(text, padded=padded)
    except EvaluationError as error:
        raise EvaluationError(f"IP Address {quoted(text)} {_CONVERSION}: {error}") from None
    if "%" in text:
        raise EvaluationError(f"IP address {quoted(text)} with zone value is not allowed")
    if address.is_mapped:
        raise EvaluationError(_MAPPED.format(quoted(text)))
    return address


def _prefix(text: str, *, padded: bool = False) -> Cidr:
    written, slash, digits = text.rpartition("/")
    if not slash:
        raise EvaluationError("no '/'")
    address, length = read_address(written, padded=padded), whole_number(digits)
    if "%" in written:
        raise EvaluationError("IPv6 zones cannot be present in a prefix")
    if length is None or (len(digits) > 1 and digits[0] in "+-0"):
        raise EvaluationError(f"bad bits after slash: {quoted(digits)}")
    if length > address.bits:
        raise EvaluationError("prefix length out of range")
    return Cidr(address, length)


def _cidr(text: str, *, padded: bool) -> Cidr:
    context = f"network address {_CONVERSION}: "
    try:
        cidr = _prefix(text, padded=padded)
    except EvaluationError as error:
        raise EvaluationError(f"{context * 2}netip.ParsePrefix({quoted(text)}): {error}") from None
    if cidr.address.is_mapped:
        raise EvaluationError(context + _MAPPED.format(quoted(text)))
    return cidr


def _within(*networks: str) -> Callable[[Address], bool]:
    cidrs = list(map(_prefix, networks))
    return lambda address: any(cidr.covers(address) for cidr in cidrs)


_UNSPECIFIED = "0.0.0.0/32", "::/128"
_LOOPBACK = "127.0.0.0/8", "::1/128"
_LINK_LOCAL = "169.254.0.0/16", "fe80::/10"
_MULTICAST = "224.0.0.0/4", "ff00::/8"
_is_special = _within(*_UNSPECIFIED, *_LOOPBACK, *_LINK_LOCAL, *_MULTICAST, "255.255.255.255/32")

function("string", Address)(str)
function("family", Address)(lambda address: 4 if address.bits == 32 else 6)
function("isUnspecified", Address)(_within(*_UNSPECIFIED))
function("isLoopback", Address)(_within(*_LOOPBACK))
function("isLinkLocalUnicast", Address)(_within(*_LINK_LOCAL))
function("isLinkLocalMulticast", Address)(
    _within("224.0.0.0/24", *(f"ff{flags:x}2::/16" for flags in range(16)))
)
function("isGlobalUnicast", Address)(lambda address: not _is_special(address))
function("string", Cidr)(lambda cidr: f"{cidr.address}/{cidr.length}")
function("ip", Cidr)(lambda cidr: cidr.address)
function("prefixLength", Cidr)(lambda cidr: cidr.length)
function("masked", Cidr)(Cidr.masked)
function("containsIP", Cidr, Address)(Cidr.covers)


@function("containsCIDR", Cidr, Cidr, **_BEFORE_ANY_SUBNET)
def _starts_with_cidr(cidr: Cidr, other: Cidr) -> bool:
    return cidr.length <= other.length and cidr.masked().address == other.address


@function("containsCIDR", Cidr, Cidr)
def _contains_cidr(cidr: Cidr, other: Cidr) -> bool:
    return cidr.length <= other.length and cidr.covers(other.address)


def _register_readers(
    contains: Callable[[Cidr, Cidr], bool], *, padded: bool, **releases: int
) -> None:
    """The functions that read an address from a string."""
    ip, cidr = partial(_ip, padded=padded), partial(_cidr, padded=padded)

    @function("containsIP", Cidr, str, **releases)
    def contains_ip(network: Cidr, text: str) -> bool:
        try:
            return network.covers(ip(text))
        except EvaluationError:
            raise no_overload() from None

    function("ip", str, **releases)(ip)
    function("isIP", str, **releases)(succeeds(ip))
    function("ip.isCanonical", str, **releases)(lambda text: str(ip(text)) == text)
    function("cidr", str, **releases)(cidr)
    function("isCIDR", str, **releases)(succeeds(cidr))
    function("containsCIDR", Cidr, str, **releases)(lambda own, text: contains(own, cidr(text)))


_register_readers(_starts_with_cidr, padded=True, until=_SHORT_GROUPS)
_register_readers(_starts_with_cidr, padded=False, **_BEFORE_ANY_SUBNET)
_register_readers(_contains_cidr, padded=False)
