"""What crdtrack writes on bugs. Each text ends with the marker that identifies it."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from crdtrack.history.policy.wording import explain_regression, name_changes
from crdtrack.model.bugs import Bug
from crdtrack.model.causes import by_cause, statement
from crdtrack.model.text import count, one_line
from crdtrack.service import Service
from crdtrack.verification.policy.verdicts import Plan

_MOST_FINDINGS = 5
_MOST_LINKS = 10

TEMPLATES = Environment(
    loader=PackageLoader("crdtrack.verification"),
    undefined=StrictUndefined,
    trim_blocks=True,
    # Comments are plain text. A name taken from a CRD must not be able to start a line of its own.
    finalize=lambda value: one_line(str(value)),
)
TEMPLATES.globals.update(
    by_cause=by_cause,
    statement=statement,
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


def _render(name: str, **values: object) -> str:
    return TEMPLATES.get_template(f"{name}.txt").render(values).rstrip()
