"""No VERIFIED or "ready" contradicts the truth. For more stories: python -m tests.stateful"""

import pytest

from tests.stateful.story import play


@pytest.mark.parametrize("seed", range(8))
def test_the_rules_hold_in_whatever_order_things_happen(seed):
    answers = play(seed)

    assert answers["verify"]
    assert answers["ready"]
