"""What several types of event share."""

from collections.abc import Sequence

from pydantic import Field

from crdtrack.model.releases import Release
from crdtrack.model.results import Finding
from crdtrack.reports.events.base import Event
from crdtrack.reports.views import View

MOST_FINDINGS = 5


class ReleaseEvent(Event):
    product: str
    release: str = Field(description="Such as `4.3`.")

    @property
    def tracked_release(self) -> Release:
        release = Release.of(self.product, self.release)
        assert release
        return release


def link_to(public_url: str | None, path: str) -> str:
    """Without a `public_url`, the path alone."""
    return f"{(public_url or '').rstrip('/')}{path}"


class BriefFinding(View):
    """Without its witness, which can be large."""

    rule: str
    message: str
    path: str


def brief(findings: Sequence[Finding]) -> list[BriefFinding]:
    return [
        BriefFinding(rule=each.rule, message=each.message, path=each.path)
        for each in findings[:MOST_FINDINGS]
    ]
