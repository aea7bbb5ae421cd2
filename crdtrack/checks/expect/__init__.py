"""`expect:NAME`: one bug's exact claim about a CRD, written as a few lines of YAML."""

from crdtrack.checks.expect.expectation import Expectation
from crdtrack.checks.expect.files import read_expectations

expectation_of = Expectation.from_document

__all__ = ["Expectation", "expectation_of", "read_expectations"]
