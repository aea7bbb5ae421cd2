"""`expect:NAME`: one bug's exact claim about a CRD, or a test suite of OpenShift's."""

from crdtrack.checks.expect.expectation import Expectation
from crdtrack.checks.expect.files import (
    Expected,
    collect_expectations,
    expectation_of,
    read_expectations,
)
from crdtrack.checks.expect.suites import Suite

__all__ = [
    "Expectation",
    "Expected",
    "Suite",
    "collect_expectations",
    "expectation_of",
    "read_expectations",
]
