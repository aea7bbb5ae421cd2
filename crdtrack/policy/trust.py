"""Whether a stream's evidence can be trusted now, and whether a build is what it claims to be."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from crdtrack.model.builds import Build, Doubt, DoubtKind, Freshness
from crdtrack.model.history import StreamHistory
from crdtrack.model.text import count
from crdtrack.policy.ordering import time_in_name

CLOCK_SLACK = timedelta(hours=1)
"""How far a builder's clock may run ahead of ours."""

_SYNC = "Run crdtrack sync, and mend what it reports."
_VERSION = re.compile(r"(?<![A-Za-z\d.])v?(\d{1,3}\.\d{1,9}(?:\.\d{1,9})?)(?!\d)", re.ASCII)
_ARCHITECTURES = re.compile(r"[-_.](x86_64|amd64|aarch64|arm64|ppc64le|s390x|multi)(?![a-z\d])")
_CHANNEL = re.compile(
    r"-(?:0\.([a-z]{2,})(?![a-z\d])|((?:okd-scos\.)?(?:rc|ec|fc|alpha|beta|okd-scos)\.?\d+))",
    re.ASCII,
)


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
    """The name of a contradictory build tells nothing of its place, so arrival decides."""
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


def is_in_the_future(date: datetime, now: datetime) -> bool:
    return date > now + CLOCK_SLACK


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
    for match in _VERSION.finditer(name):
        numbers = tuple(map(int, match[1].split(".")))
        rest = _ARCHITECTURES.sub("", name[match.end() :])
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
