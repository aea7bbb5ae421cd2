"""History against a model that is too simple to be wrong."""

from contextlib import closing
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.set_up_costs import how_many
from tests.support.world import GADGETS, World, bad, good, nightly, stream

CRDS = {"good": good(), "good again": good(1), "bad": bad(), "worse": bad(1), "absent": None}
NOWHERE = SimpleNamespace(url="http://127.0.0.1:1", secret="unused")


def expected(states):
    state = last_good = first_bad = passed = None
    for day, each in enumerate(states, start=1):
        if each.startswith("good"):
            state, passed = state and "fixed", nightly(day)
        elif each == "absent":
            state = "gone" if state == "open" else state
        else:
            if state in (None, "fixed"):
                last_good, first_bad = passed, nightly(day)
            state = "open"
    return [(state, last_good, first_bad)] if state else []


def expected_loss(states):
    """To `presence`, a CRD that was once there is bad for as long as it is absent."""
    first = next((day for day, each in enumerate(states) if each != "absent"), len(states))
    since = ["bad" if each == "absent" else "good" for each in states[first:]]
    return expected(states[:first] + since)


@settings(max_examples=how_many(25))
@given(st.lists(st.sampled_from(list(CRDS)), min_size=2, max_size=6), st.randoms())
def test_history_is_the_same_in_whatever_order_builds_arrive(tmp_path_factory, states, random):
    arrivals = list(enumerate(states, start=1))
    random.shuffle(arrivals)
    with closing(World(tmp_path_factory.mktemp("world"), NOWHERE, NOWHERE, NOWHERE)) as world:
        world.configure(streams=[stream("nightly")], webhooks=[], bugzilla=None)
        for day, state in arrivals:
            world.arrives(nightly(day), *filter(None, [good(name=GADGETS), CRDS[state]]))
        found = {"explain": [], "presence": []}
        for failure in world.failures():
            found[failure.check] += [
                (each.state, each.last_good, each.first_bad) for each in failure.streams.values()
            ]

    assert found == {"explain": expected(states), "presence": expected_loss(states)}
