"""The comments that crdtrack writes on bugs. Each ends with the marker that identifies it."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from crdtrack.model.text import count, one_line
from crdtrack.model.verifications import Proof
from crdtrack.policy.wording import name_changes

_MOST_FINDINGS = 5


_TEMPLATES = Environment(
    loader=PackageLoader("crdtrack.reports"),
    undefined=StrictUndefined,
    trim_blocks=True,
    # Comments are plain text. A name taken from a CRD must not be able to start a line of its own.
    finalize=lambda value: one_line(str(value)),
)
_TEMPLATES.globals.update(count=count, name_changes=name_changes, most_findings=_MOST_FINDINGS)


def verified_comment(proof: Proof, marker: str = "", approved_by: str | None = None) -> str:
    template = _TEMPLATES.get_template("verified.txt")
    return template.render(proof=proof, marker=marker, approved_by=approved_by).rstrip()


def corrected_comment(status: str, marker: str, *, restored: bool) -> str:
    template = _TEMPLATES.get_template("corrected.txt")
    return template.render(status=status, marker=marker, restored=restored)
