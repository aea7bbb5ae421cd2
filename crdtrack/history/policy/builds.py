"""The order of a stream's builds, and whether a build and its stream can be trusted."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from crdtrack.model.builds import Build, Doubt, DoubtKind, Freshness, is_in_the_future
from crdtrack.model.history import StreamHistory
from crdtrack.model.text import count

_TIME = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d-\d{6}(?!\d)", re.ASCII)
_VERSION = re.compile(
    r"(?<![\d.])(\d+)\.(\d+)(?:\.(\d+))?(?:-([0-9A-Za-z.-]+))?(?:\+([0-9A-Za-z.-]+))?", re.ASCII
)
_ARCHITECTURE = re.compile(r"(?:-(?:x86_64|amd64|aarch64|arm64|ppc64le|s390x|multi))+$")
_STEMS = (re.compile(r"(.*\d\.\d+)-\d+"), re.compile(r"(\D*\d+\.\d+)\.\d.*"))
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_SYNC = "Run crdtrack sync, and mend what it reports."
_CLAIMED_VERSION = re.compile(r"(?<![A-Za-z\d.])v?(\d{1,3}\.\d{1,9}(?:\.\d{1,9})?)(?!\d)", re.ASCII)
_ANY_ARCHITECTURE = re.compile(r"[-_.](x86_64|amd64|aarch64|arm64|ppc64le|s390x|multi)(?![a-z\d])")
_CHANNEL = re.compile(
    r"-(?:0\.([a-z]{2,})(?![a-z\d])|((?:okd-scos\.)?(?:rc|ec|fc|alpha|beta|okd-scos)\.?\d+))",
    re.ASCII,
)


@lru_cache(maxsize=1024)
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


def position_after(last: bytes, name: str) -> bytes:
    """On a branch, each build follows the one found before it, whatever their names and dates."""
    number = int(last.split()[0][1:]) + 1 if last.startswith(b"x") else 0
    return _position(f"x{number:010}", name, 0)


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


def doubts(history: StreamHistory) -> tuple[Doubt, ...]:
    """Every reason why the stream's newest results may not be today's. None means trusted.

    A doubt withholds a yes. It is never evidence of a fault, nor of a fix.
    """
    return (*_of_the_poll(history), *_of_newer_builds(history))


def as_clause(doubt: Doubt) -> str:
    """Its message, to stand inside another sentence."""
    is_name = doubt.build and doubt.message.startswith(doubt.build)
    text = doubt.message.removesuffix(".")
    return text if is_name else text[0].lower() + text[1:]


def is_overdue(polled_at: datetime | None, now: datetime, limit: timedelta) -> bool:
    """A poll that is dated ahead was timed by a wrong clock, so its age is unknown."""
    return polled_at is None or abs(now - polled_at) > limit


def is_superseded(build: Build, newest_eligible: Build | None) -> bool:
    """Whether a sound build arrived after this contradictory one, whose name proves no order."""
    return build.contradictory and newest_eligible is not None and build.id < newest_eligible.id


def outdone(
    scanned: Sequence[Build], pending: Sequence[Build], listed: Collection[str], now: datetime
) -> list[tuple[Build, str]]:
    """The scanned builds from the future whose tag has gone, or that a sound build has followed.

    The date alone is not enough, since it may be our clock that runs behind.
    """
    dated = {build: contradiction(build.name, now) for build in (*scanned, *pending)}
    sound = [build for build in scanned if not dated[build]]
    arrivals = [b.id for b in pending if not dated[b] and all(s.precedes(b) for s in sound)]
    return [
        (build, why)
        for build in scanned
        if (why := dated[build])
        and ((sound and build.name not in listed) or build.id < max(arrivals, default=0))
    ]


def contradiction(
    name: str, now: datetime, version: str | None = None, created: datetime | None = None
) -> str | None:
    """Why a build cannot be what its name says. `version` and `created` are its image's."""
    named, stated = time_in_name(name), time_in_name(version or "")
    for date in filter(None, (named,) if named else (stated, created)):
        if is_in_the_future(date, now):
            return f"it is dated {date:%Y-%m-%d %H:%M} UTC, which is in the future"
    if version and (_versions_differ(name, version) or (named and stated and named != stated)):
        return f"its image calls itself {version}"
    return None


def is_ci_build(version: str) -> bool:
    return any(claim.channel == "ci" for claim in _claims(version))


def _of_the_poll(history: StreamHistory) -> Iterator[Doubt]:
    stream, newest = history.stream, history.newest_eligible
    name, because = f"Stream {stream.name}", f": {stream.problem}" if stream.problem else ""
    if history.freshness is not Freshness.FRESH:
        yield Doubt(DoubtKind.STALE, f"{name} is {history.freshness}{because}.", _SYNC)
    elif stream.problem:
        message = f"The last poll of stream {stream.name} was not complete{because}."
        yield Doubt(DoubtKind.POLL_INCOMPLETE, message, _SYNC)
    elif history.newest and stream.lists_nothing:
        step = "Mend its source, or remove the stream from the config."
        yield Doubt(DoubtKind.NOTHING_LISTED, f"{name} had builds, and now lists none.", step)
    elif newest and newest.name == stream.unlisted:
        message = f"{name} no longer lists its newest build, {newest.name}."
        step = f"Wait for a newer build, or have an admin run: {_discard(newest)}"
        yield Doubt(DoubtKind.BUILD_UNLISTED, message, step, newest.name)
    elif newest and stream.polled_at and (why := contradiction(newest.name, stream.polled_at)):
        # It was scanned while our own clock ran ahead.
        step = f"Check this machine's clock first. {_ways_out(newest)}"
        yield Doubt(DoubtKind.CONTRADICTION, _is_no_evidence(newest, why), step, newest.name)


def _of_newer_builds(history: StreamHistory) -> Iterator[Doubt]:
    if history.freshness is Freshness.RETIRED:
        return
    newest = history.newest_eligible
    newer = [build for build in history.unscanned if not (newest and build.precedes(newest))]
    for build in (each for each in newer if each.contradictory):
        message = _is_no_evidence(build, build.problem)
        yield Doubt(DoubtKind.CONTRADICTION, message, _ways_out(build), build.name)
    if unread := [each for each in newer if not each.contradictory]:
        last = unread[-1]
        how = "could not be read" if last.problem else "must be read first"
        because = f": {last.problem}" if last.problem else ""
        message = (
            f"{count(len(unread), 'newer build')} of stream {history.stream.name} {how}. "
            f"{last.name} is {last.state}{because}."
        )
        yield Doubt(DoubtKind.BUILD_UNREAD, message, _SYNC, last.name)


def _is_no_evidence(build: Build, why: str | None) -> str:
    return f"{build.name} is evidence of nothing: {why}."


def _ways_out(build: Build) -> str:
    return f"Delete its tag, wait for a sound build, or have an admin run: {_discard(build)}"


def _discard(build: Build) -> str:
    return f"crdtrack build discard {build.stream} {build.name}"


class _Claim(NamedTuple):
    """What a version such as 4.3.0-rc.1 says of a build."""

    numbers: tuple[int, ...]
    channel: str | None
    """As `nightly` or `rc1`. Empty for a final release, and None where the name does not tell."""

    def admits(self, image: "_Claim") -> bool:
        agree = all(a == b for a, b in zip(self.numbers, image.numbers, strict=False))
        return agree and self.channel in (None, image.channel or "")


def _claims(name: str) -> Iterator[_Claim]:
    for match in _CLAIMED_VERSION.finditer(name):
        numbers = tuple(map(int, match[1].split(".")))
        rest = _ANY_ARCHITECTURE.sub("", name[match.end() :])
        if channel := _CHANNEL.match(rest):
            yield _Claim(numbers, channel[1] or channel[2].replace(".", ""))
        else:
            yield _Claim(numbers, "" if match[1].count(".") > 1 and not rest else None)


def _versions_differ(name: str, version: str) -> bool:
    named, stated = list(_claims(name)), next(_claims(version), None)
    if name == version or not named:
        return False
    if stated is None:
        return any(claim.channel for claim in named)
    return not any(claim.admits(stated) for claim in named)
