"""Running one check on a sample document."""

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import find_check
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Crd


def judge(check, document, kubernetes):
    return find_check(check).judge(CheckInput(Crd(document), KubernetesVersion.parse(kubernetes)))


def rules(findings):
    return [finding.rule for finding in findings]
