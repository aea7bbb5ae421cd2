from itertools import cycle

import pytest

from crdtrack.model.bugs import Bug, BugAccess, ProductValues
from crdtrack.model.errors import BadInput
from crdtrack.trackers.bugzilla.tracker import BugzillaTracker
from tests.support.bugzilla import FaultyProxy
from tests.support.standin import Person


def each_bug(edit):
    """A rewrite for the proxy that applies `edit` to every bug in a reply."""
    return lambda _path, body: [edit(bug) for bug in body.get("bugs", [])]


def test_a_bug_is_read_as_plain_values(tracker, human, clock):
    bug = human.file("Empty explain", version="4.2.0", target="4.1.z", status="ON_QA")

    assert tracker.read_bug(bug) == Bug(
        id=bug,
        summary="Empty explain",
        status="ON_QA",
        product="OpenShift Container Platform",
        component="openshift-controller-manager",
        versions=("4.2.0",),
        targets=("4.1.z",),
        assignee="dev@example.com",
        qa_contact="qa@example.com",
        severity="unspecified",
        created_at=clock.now,
        changed_at=clock.now,
    )


def test_an_unset_target_is_no_target(tracker, human):
    assert tracker.read_bug(human.file("Broken", target="---")).targets == ()


def test_a_duplicate_names_its_original(tracker, human):
    original, copy = human.file("Broken"), human.file("Broken too")
    human.update(copy, dupe_of=original)

    bug = tracker.read_bug(copy)

    assert (bug.resolution, bug.duplicate_of) == ("DUPLICATE", original)


def test_missing_and_private_are_states_not_errors(tracker, human):
    private = human.file("Secret", groups=["embargoed"])

    assert tracker.read_bug(99) == Bug(99, access=BugAccess.MISSING)
    assert tracker.read_bug(private) == Bug(private, access=BugAccess.PRIVATE, restricted=True)


def test_a_bug_in_a_group_is_restricted_even_if_we_can_read_it(connect, human):
    bug = connect("human").read_bug(human.file("Secret", groups=["embargoed"]))
    assert (bug.access, bug.restricted) == (BugAccess.READABLE, True)


def test_a_bug_whose_groups_are_withheld_counts_as_restricted(tracker, human, proxy):
    proxy.rewrite_replies(each_bug(lambda bug: bug.pop("groups")))
    assert tracker.read_bug(human.file("Broken")).restricted


def test_a_nul_in_free_text_does_not_reach_the_database(tracker, human, proxy):
    proxy.rewrite_replies(each_bug(lambda bug: bug.update(summary="a\0", whiteboard="b\0")))
    bug = tracker.read_bug(human.file("Broken"))
    assert (bug.summary, bug.whiteboard) == ("a\ufffd", "b\ufffd")


def test_public_bugs_can_be_read_without_a_key(connect, human):
    assert connect(None).read_bug(human.file("Broken")).summary == "Broken"


def test_a_release_field_that_the_server_lacks_is_an_error_not_an_empty_target(connect, human):
    bugs = [human.file("Broken"), human.file("Broken too")]
    tracker = connect(release_field="target_release")

    for wanted in (bugs[:1], bugs):
        with pytest.raises(BadInput, match=r"no field 'target_release'.*release_field"):
            tracker.read_bugs(wanted)


@pytest.mark.parametrize(
    ("target_release", "targets"), [(["---"], ()), (["4.3.0", "4.2.z"], ("4.3.0", "4.2.z"))]
)
def test_red_hats_lists_are_read_whole(standin, connect, human, target_release, targets):
    lists = {"component": ["OLM"], "version": ["4.2.0", "4.3.0"], "target_release": target_release}
    # The library turns to Red Hat's ways when the domain is anywhere in the URL.
    with FaultyProxy(standin.url, prefix="/x.redhat.com") as red_hat:
        red_hat.rewrite_replies(each_bug(lambda bug: bug.update(lists)))
        tracker = connect(url=red_hat.url, release_field="target_release")
        bug = tracker.read_bug(human.file("Broken"))

    assert (bug.component, bug.versions, bug.targets) == ("OLM", ("4.2.0", "4.3.0"), targets)
    assert {call.headers["Authorization"] for call in red_hat.calls} == {"Bearer bot"}
    assert not any("api_key" in call.target for call in red_hat.calls)


def test_retired_values_are_not_offered_for_new_bugs(tracker, proxy):
    def retire(_path, body):
        for product in body.get("products", []):
            for values in ("components", "versions", "milestones"):
                product[values][-1]["is_active"] = False

    proxy.rewrite_replies(retire)

    assert tracker.product_values("openshift container platform") == ProductValues(
        ("openshift-controller-manager", "OLM"),
        ("4.1.0", "4.2.0", "4.3.0"),
        ("4.1.z", "4.2.0", "4.3.0"),
    )


@pytest.mark.parametrize(
    "statuses",
    [["VERIFIED", "ASSIGNED", "POST"], ["VERIFIED", "ON_QA"], ["POST", "ON_QA", "VERIFIED"]],
    ids=str,
)
def test_moves_within_one_second_come_in_the_order_made(tracker, human, clock, proxy, statuses):
    bug = human.file("Broken", status="ON_QA")
    clock.tick()
    for person, status in zip(cycle([human, Person(proxy.url, "qa")]), statuses):
        person.update(bug, status=status)
    proxy.rewrite_replies(each_bug(lambda bug: bug["history"].reverse()))

    assert [move.new for move in tracker.moves(bug)] == ["ON_QA", *statuses]


@pytest.mark.parametrize(
    "wanted",
    [[], [1], [99], [3], [1, 99], [3, 99], [8, 1, 8], [1, 2, 4, 5, 6, 7], [99, *range(8, 0, -1)]],
    ids=str,
)
def test_a_batch_has_one_bug_for_every_id_in_order(tracker, human, wanted):
    for number in range(1, 9):
        human.file(f"Bug {number}")
    human.restrict(3)

    assert tracker.read_bugs(wanted) == [tracker.read_bug(bug) for bug in wanted]


def test_a_batch_costs_a_request_per_page_not_per_bug(tracker, human, proxy):
    bugs = [human.file("Broken") for _ in range(110)]

    assert [bug.id for bug in tracker.read_bugs(bugs)] == bugs
    assert proxy.requests[1:] == [("GET", "/rest/bug")] * 22
    assert max(call.target.count("&id=") for call in proxy.calls) == 100


def test_nothing_is_sent_until_there_is_something_to_ask(tracker, proxy):
    assert tracker.read_bugs([]) == []
    tracker.close()
    assert proxy.requests == []


@pytest.mark.parametrize("prefix", ["", "/tools/bugzilla"])
@pytest.mark.parametrize("ending", ["", "/", "/rest", "/rest/", "/xmlrpc.cgi"])
def test_the_url_may_be_the_sites_or_its_apis(standin, connect, human, prefix, ending):
    with FaultyProxy(standin.url, prefix) as site:
        assert connect(url=site.url + ending).read_bug(human.file("Broken")).summary == "Broken"


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1/hunter2",
        "ftp://127.0.0.1",
        "http://127.0.0.1:hunter2",
        "http://bot:hunter2@127.0.0.1",
        "http://127.0.0.1/?api_key=hunter2",
    ],
)
def test_an_unusable_url_is_bad_input_and_is_not_repeated(url):
    with pytest.raises(BadInput, match="Bugzilla URL") as raised:
        BugzillaTracker(url, "bot")
    assert "hunter2" not in str(raised.value)
