"""No VERIFIED or "ready" contradicts the truth. For more stories: python -m tests.stateful"""

import pytest

from tests.stateful.story import play
from tests.support.jira_world import TRACKERS
from tests.support.set_up_costs import how_many


@pytest.mark.parametrize(("seed", "tracker"), list(enumerate(TRACKERS * how_many(4))))
def test_the_rules_hold_in_whatever_order_things_happen(seed, tracker):
    answers = play(seed, tracker)

    assert answers["verify"]
    assert answers["ready"]
