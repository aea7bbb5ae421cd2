"""What crdtrack writes on bugs. Each text ends with the marker that identifies it."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from crdtrack.model.bugs import Bug
from crdtrack.model.history import Failure, StreamFailure
from crdtrack.model.text import count, one_line
from crdtrack.model.verifications import Plan
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.wording import explain_regression, name_changes
from crdtrack.service import Service

_MOST_FINDINGS = 5
_MOST_LINKS = 10

_TEMPLATES = Environment(
    loader=PackageLoader("crdtrack.reports"),
    undefined=StrictUndefined,
    trim_blocks=True,
    # Comments are plain text. A name taken from a CRD must not be able to start a line of its own.
    finalize=lambda value: one_line(str(value)),
)
_TEMPLATES.globals.update(
    count=count,
    name_changes=name_changes,
    explain_regression=explain_regression,
    most_findings=_MOST_FINDINGS,
    most_links=_MOST_LINKS,
)


def comment_for(
    service: Service, bug: Bug, plan: Plan, marker: str = "", approved_by: str | None = None
) -> str:
    base = service.config.public_url
    return _render(
        plan.action,
        bug=bug,
        plan=plan,
        evidence=plan.evidence,
        more=f"{base.rstrip('/')}/api/v1/bugs/{bug.id}" if base else f"crdtrack bug show {bug.id}",
        marker=marker,
        approved_by=approved_by,
    )


def corrected_comment(status: str, marker: str, *, restored: bool) -> str:
    return _render("corrected", status=status, marker=marker, restored=restored)


def bug_description(failure: Failure, began: StreamFailure, earlier: Sequence[int]) -> str:
    good, subject = began.last_good, failure.subject
    commands = [reproduce_command(began.first_bad, subject, good)]
    return _render(
        "file",
        failure=failure,
        began=began,
        earlier=earlier,
        more="the first command above",
        commands=[*commands, reproduce_command(good, subject)] if good else commands,
    )


def _render(name: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.txt").render(values).rstrip()
