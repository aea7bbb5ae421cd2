"""The order of a stream's builds: the time or version in the name, else the creation time."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

_TIME = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d-\d{6}(?!\d)", re.ASCII)
_VERSION = re.compile(
    r"(?<![\d.])(\d+)\.(\d+)(?:\.(\d+))?(?:-([0-9A-Za-z.-]+))?(?:\+([0-9A-Za-z.-]+))?", re.ASCII
)
_ARCHITECTURE = re.compile(r"(?:-(?:x86_64|amd64|aarch64|arm64|ppc64le|s390x|multi))+$")
_STEMS = (re.compile(r"(.*\d\.\d+)-\d+"), re.compile(r"(\D*\d+\.\d+)\.\d.*"))
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


def time_in_name(name: str) -> datetime | None:
    match = _TIME.search(name)
    try:
        return datetime.strptime(match[0], "%Y-%m-%d-%H%M%S").replace(tzinfo=UTC) if match else None
    except ValueError:
        return None


def stem_of(name: str) -> str | None:
    """What stands before the time, which all builds of one stream should share."""
    match = _TIME.search(name)
    return name[: match.start()] if match else None


def names_its_place(name: str) -> bool:
    """False for floating tags such as `latest`."""
    return bool(time_in_name(name) or _VERSION.search(name))


def aliases_among(tags: Collection[str]) -> set[str]:
    """Tags that only look like a version: `v2.4` or `v2.4.0`, beside `v2.4.0-1`."""
    stems = {match[1] for tag in tags for stem in _STEMS if (match := stem.fullmatch(tag))}
    return stems.intersection(tags)


def position_among(
    placed: Iterable[tuple[bytes, datetime]], name: str, built_at: datetime, revision: int
) -> bytes:
    """For a name that tells no place: just after the highest version that is no newer."""
    anchor = max(
        (at for at, time in placed if at.startswith(b"v") and time <= built_at), default=b""
    )
    return b" ".join(filter(None, (anchor, _position(_time_key(built_at), name, revision))))


def position(name: str, built_at: datetime, revision: int = 0) -> bytes:
    """A key that sorts a stream's builds. `revision` counts the times that the tag has moved."""
    version = None if time_in_name(name) else _VERSION.search(_ARCHITECTURE.sub("", name))
    key = f"v{_version_key(version)}" if version else _time_key(built_at)
    return _position(key, name, revision)


def place_by_name(name: str) -> bytes:
    """The position, as far as the name alone tells it."""
    return position(name, time_in_name(name) or _LONG_AGO)


def horizon(names: Iterable[str], keep: int | None) -> bytes:
    """The place of the newest name to leave out, so that `keep` remain."""
    places = sorted(map(place_by_name, filter(names_its_place, names)), reverse=True)
    return places[keep] if keep is not None and keep < len(places) else b""


def is_beyond(name: str, oldest: bytes) -> bool:
    return names_its_place(name) and place_by_name(name) <= oldest


def _position(key: str, name: str, revision: int) -> bytes:
    return f"{key} {name} {revision:06}".encode()


def _time_key(built_at: datetime) -> str:
    return f"t{built_at.astimezone(UTC):%Y%m%d%H%M%S}"


def _version_key(version: re.Match[str]) -> str:
    major, minor, patch, prerelease, release = version.groups()
    core = ".".join(_number(part or "0") for part in (major, minor, patch))
    stage = re.sub(r"\d+", lambda digits: _number(digits[0]), prerelease or "~~")
    # OLM orders the releases of one version part by part: numbers by value, and before words.
    parts = release.split(".") if release else []
    rebuild = "".join(f"+{_number(part)}" if part.isdigit() else f",{part}" for part in parts)
    return f"{core}-{stage}{rebuild}"


def _number(digits: str) -> str:
    # The length goes first, so 10 follows 9. The tilde puts okd-scos.0 after okd-scos.ec.5.
    digits = digits.lstrip("0")
    return f"~{len(digits):03}{digits}"
