"""Every sample, by name. The offline tests and the live servers both judge them."""

from tests.checks.admission.samples_of_schemas import CEL, DEFAULTS, KEYWORDS, LISTS
from tests.checks.admission.samples_of_specs import CONVERSION, NAMES, VERSIONS

SAMPLES = NAMES | VERSIONS | CONVERSION | KEYWORDS | LISTS | DEFAULTS | CEL
