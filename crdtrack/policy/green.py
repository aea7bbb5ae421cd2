"""One build, tried as the green half of a verification."""

from collections.abc import Iterator

from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build, DoubtKind, StreamKind
from crdtrack.model.history import Run, StreamHistory
from crdtrack.model.results import Severity
from crdtrack.model.verifications import CitedBuild, LinkProof, Proof
from crdtrack.policy.cases import Case, Condition
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.links import Light, is_red, red_findings, run_at, runs_of, subject_of
from crdtrack.policy.overruling import changed_since_overruled
from crdtrack.policy.red import find_red
from crdtrack.policy.regressions import what_changed
from crdtrack.policy.stand_in import objection_to_stand_in
from crdtrack.policy.trust import doubts


class Candidate:
    def __init__(self, case: Case, stream: StreamHistory, build: Build) -> None:
        self.case, self.stream, self.build = case, stream, build
        self.is_ci = stream.stream.kind is StreamKind.CI
        self.nightlies = [
            other
            for other in case.live_streams
            if self.is_ci and other.stream.kind is StreamKind.NIGHTLY
        ]
        self._runs = {
            link: run_at(link, stream, build) or Run(build, build, ()) for link in case.links
        }
        self._reds = {link: find_red(case, link, stream, run) for link, run in self._runs.items()}
        self.conditions = tuple(filter(None, self._conditions()))

    def merit(self) -> tuple[object, ...]:
        """The build that ships is the better witness. When none will do, explain the closest."""
        unmet = [condition.name for condition in self.conditions if not condition.met]
        judged = sum(bool(self._runs[link].results) for link in self.case.links)
        ships = not self.is_ci, not self.stream.stream.of_clusters
        return not unmet, -unmet.count("link_passes_now"), judged, ships, self.build.built_at

    def proof(self) -> Proof:
        links = self.case.links
        return Proof(
            release=str(self.case.release),
            green=CitedBuild.of(self.build),
            links=tuple(map(self._link_proof, links)),
            lagging=tuple(s.newest.name for s in self.nightlies if s.newest and self._lags(s)),
            contents=frozenset().union(*(self._runs[link].contents for link in links)),
        )

    def _conditions(self) -> Iterator[Condition | None]:
        for link in self.case.links:
            yield self._link_failed_before(link)
            yield self._link_passes_now(link)
            yield self._build_has_the_fix(link)
        yield self._build_is_eligible()
        yield self._stream_is_fresh()
        yield self._no_newer_build_waits()
        yield self._no_newer_build_is_red()
        yield self._ci_may_stand_in()
        yield changed_since_overruled(self.case, self.stream, self.build)

    def _lags(self, nightly: StreamHistory) -> bool:
        heads = ((link, runs_of(link, nightly)[-1:]) for link in self.case.links)
        return any(is_red(link, run) for link, head in heads for run in head)

    def _link_failed_before(self, link: Link) -> Condition:
        if red := self._reds[link]:
            return Condition("link_failed_before", True, f"{link} failed in {red.build.name}.")
        message = f"{link} was not seen to fail before {self.build.name}, so a pass proves nothing."
        command = f"crdtrack bug verify {link.bug} --broken TARGET"
        return Condition("link_failed_before", False, f"{message} Name an older build: {command}")

    def _link_passes_now(self, link: Link) -> Condition:
        shown = self.case.light(link, self.stream, self.build)
        message = f"In {self.build.name}, {link} {shown}."
        if shown is Light.RED:
            message += f" {red_findings(link, self._runs[link].results)[0].message}"
        command = reproduce_command(self.build, subject_of(link))
        return Condition("link_passes_now", shown is Light.GREEN, message, command)

    def _build_has_the_fix(self, link: Link) -> Condition | None:
        """A stream that the fault has not reached yet passes too. Shown only if that may be so."""
        red, green = self._reds[link], self._runs[link]
        if not (red and red.stream) or red.stream not in self.case.live_streams:
            return None
        head = runs_of(link, red.stream)[-1].last
        if red.stream is self.stream or self.case.light(link, red.stream, head) is Light.GREEN:
            return None
        earlier = (run for s in self.case.streams for run in runs_of(link, s))
        if not any(
            run.contents == green.contents
            and not is_red(link, run)
            and run.first.precedes(red.run.first)
            for run in earlier
        ):
            return None
        message = (
            f"{self.build.name} ships the CRD as it was before the fault, "
            f"and {red.stream.stream.name} has not passed since."
        )
        return Condition("build_has_the_fix", False, message)

    def _build_is_eligible(self) -> Condition | None:
        if self.build.phase is None:
            return None
        met = self.stream.is_eligible(self.build)
        wanted = "" if met else f", not {' or '.join(sorted(self.stream.phases))}"
        return Condition("build_is_eligible", met, f"The build is {self.build.phase}{wanted}.")

    def _stream_is_fresh(self) -> Condition:
        # The next condition tells of newer builds, in every stream of the release.
        waiting = {build.name for build in self.case.waiting_after(self.build)}
        for doubt in doubts(self.stream):
            if doubt.build not in waiting:
                return Condition("stream_is_fresh", False, f"{doubt.message} {doubt.step}")
        message = f"Stream {self.stream.stream.name} was polled recently."
        return Condition("stream_is_fresh", True, message)

    def _no_newer_build_waits(self) -> Condition:
        waiting = self.case.waiting_after(self.build)
        message = "No newer build is waiting for its scan."
        if waiting:
            message = f"A newer build, {waiting[-1].name}, is {waiting[-1].state}."
            known = (doubt for stream in self.case.live_streams for doubt in doubts(stream))
            for doubt in known:
                if doubt.kind is DoubtKind.CONTRADICTION and doubt.build == waiting[-1].name:
                    message = f"{doubt.message} {doubt.step}"
        return Condition("no_newer_build_waits", not waiting, message)

    def _no_newer_build_is_red(self) -> Condition:
        # A nightly that a CI build stands in for is judged by the next condition.
        red = [
            (link, run.last)
            for stream in self.case.live_streams
            if stream not in self.nightlies
            for link in self.case.links
            for run in runs_of(link, stream)
            if not run.last.precedes(self.build) and run.last != self.build and is_red(link, run)
        ]
        message = "No newer build contradicts it."
        if red:
            message = f"{red[0][0]} fails in a newer build, {red[0][1].name}."
        return Condition("no_newer_build_is_red", not red, message)

    def _ci_may_stand_in(self) -> Condition | None:
        for nightly in self.nightlies:
            for link in self.case.links:
                if objection := objection_to_stand_in(self.case, link, self._runs[link], nightly):
                    message = f"A CI build cannot stand in for {nightly.stream.name}: {objection}."
                    return Condition("ci_may_stand_in", False, message)
        message = "The CI build may stand in for the nightly."
        return Condition("ci_may_stand_in", True, message) if self.nightlies else None

    def _link_proof(self, link: Link) -> LinkProof:
        red, green = self._reds[link], self._runs[link]
        assert red
        findings = {f for result in green.results for f in result.judgement.findings}
        return LinkProof(
            link=link,
            check_version=green.results[0].basis.check_version,
            red=CitedBuild.of(red.build),
            findings=red_findings(link, red.run.results),
            changed=what_changed(red.run.results, green.results),
            reproduce=(
                reproduce_command(red.build, subject_of(link)),
                reproduce_command(self.build, subject_of(link)),
            ),
            warnings=sum(finding.severity is Severity.WARNING for finding in findings),
            supplied_by=red.exhibit.supplied_by if red.exhibit else None,
            from_source=bool(red.exhibit and red.exhibit.from_source),
        )
