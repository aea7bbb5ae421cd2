"""No VERIFIED or "ready" contradicts the truth. For more stories: python -m tests.stateful"""

import pytest

from tests.stateful.story import play
from tests.support.jira_world import TRACKERS
from tests.support.set_up_costs import how_many


@pytest.mark.parametrize("seed", range(how_many(12)))
def test_the_rules_hold_in_whatever_order_things_happen(seed):
    answers = play(seed, TRACKERS[seed % len(TRACKERS)])

    assert answers["verify"]
    assert answers["ready"]
