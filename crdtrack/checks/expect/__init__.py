"""`expect:NAME`: one bug's exact claim about a CRD, written as a few lines of YAML."""

from crdtrack.checks.expect.expectation import Expectation
from crdtrack.checks.expect.files import read_expectations

__all__ = ["Expectation", "read_expectations"]
