"""What happened when. Sprints count back from the end, so all histories end alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from crdtrack.model.history import Subject
from tests.support.crds import as_yaml, field, root, v1

END = datetime(2025, 1, 1, tzinfo=UTC)
SPRINTS_A_YEAR = 25
SPRINT = timedelta(days=365) / SPRINTS_A_YEAR
KUBERNETES = "1.30.0"
BROKEN_EACH_SPRINT = ("explain", "structural")
ALWAYS_FAILING = 3
CRDS_OF_AN_OPERATOR = 5


class Line(NamedTuple):
    """A stream. Rank 0 is the newest release."""

    rank: int
    kind: str

    @property
    def release(self) -> str:
        return release_at(self.rank)

    @property
    def name(self) -> str:
        return f"{self.release}.0-0.{self.kind}"


RETIRED = Line(20, "nightly")
"""It left the config before it had a build, so its release matches nothing."""


class Crd(NamedTuple):
    number: int
    revision: str = "first"
    fails: str | None = None

    @property
    def name(self) -> str:
        return f"kind{self.number}s.example.com"

    @property
    def operator(self) -> str:
        return f"part{self.number // CRDS_OF_AN_OPERATOR}"

    @property
    def file(self) -> str:
        return f"0000_50_cluster-{self.operator}-operator_{self.number}.yaml"

    @property
    def subject(self) -> Subject:
        return Subject(self.name, str(self.fails))


class ScriptedBuild(NamedTuple):
    line: Line
    built_at: datetime
    sprint: int
    """The last one whose changes it has."""

    @property
    def name(self) -> str:
        return f"{self.line.name}-{self.built_at:%Y-%m-%d-%H%M%S}"


@dataclass(frozen=True)
class Script:
    """Each sprint breaks two CRDs, mends the two of the sprint before, and revises two more.

    Changes reach the newest release first. The last sprint's mends reach only the newer half.
    """

    sprints: int
    releases: int = 8
    crds: int = 150
    builds_a_sprint: int = 63
    bugs_of_an_advisory: int = 10

    @property
    def lines(self) -> list[Line]:
        ranks = reversed(range(self.releases))
        return [Line(rank, kind) for rank in ranks for kind in ("ci", "nightly")]

    def is_mended(self, sprint: int, rank: int) -> bool:
        """Whether what that sprint broke is mended in that release by the end."""
        return sprint > 1 or (sprint == 1 and rank < self.releases / 2)

    def broken_in(self, sprint: int) -> list[Crd]:
        return [
            Crd(self._in_turn(2 * sprint + offset), f"broken {sprint}", check)
            for offset, check in enumerate(BROKEN_EACH_SPRINT)
        ]

    def first_crds(self, rank: int) -> list[Crd]:
        """The last one tells the releases apart, so that no two share an inventory."""
        failing = [Crd(number, fails="explain") for number in range(ALWAYS_FAILING)]
        own = Crd(self.crds - 1, release_at(rank))
        return [*failing, *map(Crd, range(ALWAYS_FAILING, own.number)), own]

    def changed_in(self, sprint: int, rank: int) -> list[Crd]:
        revised = [self._in_turn(2 * sprint + offset + self.crds // 2) for offset in (0, 1)]
        if sprint + 1 < self.sprints and self.is_mended(sprint + 1, rank):
            revised += [crd.number for crd in self.broken_in(sprint + 1)]
        return [*(Crd(number, f"revised {sprint}") for number in revised), *self.broken_in(sprint)]

    def crds_after(self, sprint: int, rank: int) -> list[Crd]:
        crds = self.first_crds(rank)
        for each in reversed(range(sprint, self.sprints)):
            for crd in self.changed_in(each, rank):
                crds[crd.number] = crd
        return crds

    def builds(self) -> Iterator[ScriptedBuild]:
        """Oldest first."""
        for sprint in reversed(range(self.sprints)):
            for number in range(self.builds_a_sprint):
                yield from (self._build(line, sprint, number) for line in self.lines)

    def first_with(self, sprint: int, line: Line) -> ScriptedBuild:
        return self._build(line, sprint, self._delay(line))

    def _build(self, line: Line, sprint: int, number: int) -> ScriptedBuild:
        at = END - SPRINT * (sprint + 1 - number / self.builds_a_sprint)
        at += timedelta(minutes=2 * (self.releases - line.rank) + (line.kind == "nightly"))
        return ScriptedBuild(line, at.replace(microsecond=0), sprint + (number < self._delay(line)))

    def _delay(self, line: Line) -> int:
        place = line.rank + (line.kind == "nightly")
        return 1 + place * self.builds_a_sprint // (2 * self.releases + 2)

    def _in_turn(self, number: int) -> int:
        return ALWAYS_FAILING + number % (self.crds - ALWAYS_FAILING - 1)


def release_at(rank: int) -> str:
    return f"4.{20 - rank}"


@cache
def file_of(crd: Crd) -> bytes:
    spec = {f"field{number}": field() for number in range(5)}
    if crd.fails == "structural":
        spec["untyped"] = field(None)
    description = None if crd.fails == "explain" else f"Revision {crd.revision}."
    return as_yaml(v1(root(spec, title=crd.revision, description=description), name=crd.name))
