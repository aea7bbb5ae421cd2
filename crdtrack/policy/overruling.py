"""After a person has undone our verification: has anything changed that they have not seen?"""

from collections.abc import Sequence
from datetime import datetime

from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build
from crdtrack.model.history import Run, StreamHistory
from crdtrack.model.verifications import Proof
from crdtrack.model.writes import Action
from crdtrack.policy.cases import Case, Condition
from crdtrack.policy.history import up_to
from crdtrack.policy.links import Light, runs_of


def changed_since_overruled(case: Case, stream: StreamHistory, green: Build) -> Condition | None:
    overruled = [v for v in case.done(Action.VERIFY) if v.overruled_at]
    if not overruled:
        return None
    moment = max(v.overruled_at for v in overruled if v.overruled_at)
    cited = [v.plan.evidence for v in overruled if isinstance(v.plan.evidence, Proof)]
    met = any(_has_changed(case, link, stream, green, moment, cited) for link in case.links)
    since = "the CRD or the Kubernetes behaviour has changed since"
    if not met:
        since = "neither the CRD nor the Kubernetes behaviour has changed since"
    message = f"Someone moved the bug back after crdtrack verified it, and {since}."
    return Condition("changed_since_overruled", met, message)


def _has_changed(
    case: Case,
    link: Link,
    stream: StreamHistory,
    green: Build,
    moment: datetime,
    cited: Sequence[Proof],
) -> bool:
    """The person rejected what every stream held at that moment, not only what we cited."""
    runs = up_to(runs_of(link, stream), green)
    if _broke_again(runs, [case.light(link, stream, run.last) for run in runs], moment):
        return True
    if not runs or _was_known(runs[-1], moment):
        return False
    known = [_known(runs_of(link, each), moment) for each in case.streams]
    held = (run.contents for each in known for run in each[-1:])
    if runs[-1].contents.difference(*held, *(proof.contents for proof in cited)):
        return True
    if any(proof.green.kubernetes == str(green.kubernetes) for proof in cited):
        return False
    # A build without the CRD shows no behaviour, so the last one that had it speaks.
    bases = [next((run.basis for run in reversed(each) if run.basis), None) for each in known]
    return runs[-1].basis not in bases


def _broke_again(runs: Sequence[Run], lights: Sequence[Light], moment: datetime) -> bool:
    """Red, green and red again, still or since. Then even the CRD that we cited is a new fix."""
    reds = [i for i, light in enumerate(lights) if light is Light.RED]
    then = max((i for i, run in enumerate(runs) if _was_known(run, moment)), default=0)
    return bool(reds) and reds[-1] >= then and Light.GREEN in lights[reds[0] : reds[-1]]


def _known(runs: Sequence[Run], moment: datetime) -> list[Run]:
    return [run for run in runs if _was_known(run, moment)]


def _was_known(run: Run, moment: datetime) -> bool:
    return any(build.scanned_at and build.scanned_at <= moment for build in (run.first, run.last))
