"""What every `Tracker` must do, held against the stand-in and against any real Bugzilla.

The tests share one server and leave their bugs on it, so each looks only at its own.
docs/bugzilla.md tells how to name a real one.
"""

from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta, timezone
from uuid import uuid4

import pytest

from crdtrack.model.bugs import LARGEST_BUG_ID, Bug, BugAccess, BugQuery, NewBug, Receipt
from crdtrack.model.errors import BadInput, NotFound, Refused
from crdtrack.trackers.bugzilla.tracker import BugzillaTracker
from tests.support.live_bugzilla import LIVE, bugzilla_server

ABSENT = LARGEST_BUG_ID
AWKWARD_TEXT = "  café 🚀 <b>&amp; 100% \\_ \"x\" 'y'\n\tsecond line"


@pytest.fixture(scope="module", params=["upstream", "redhat", LIVE])
def server(request):
    with bugzilla_server(request.param) as server:
        yield server


@pytest.fixture(params=["rest", "xmlrpc"])
def connect(request, server):
    with ExitStack() as opened:

        def tracker(key=server.key, release_field=server.release_field):
            made = BugzillaTracker(
                server.url, key, release_field, protocol=request.param, flavour=server.flavour
            )
            return opened.enter_context(closing(made))

        yield tracker


@pytest.fixture
def human(server):
    return server.person


@pytest.fixture
def token():
    """A word that only this test's bugs hold."""
    return f"crdtrack-{uuid4().hex}"


@pytest.fixture
def file(server, human, token):
    usual = {name: getattr(server, name) for name in ("product", "component", "version", "target")}
    usual |= {"whiteboard": token, "op_sys": "All", "platform": "All"}
    return lambda summary="Contract test", **given: human.file(summary, **usual | given)


@pytest.fixture
def draft(server, token):
    return NewBug(server.product, server.component, "Contract test", token, server.version)


def numbers(bugs):
    return [bug.id for bug in bugs]


def test_a_bug_is_filed_whole_and_read_back(tracker, server, file, draft):
    parent = file()
    before = tracker.clock()
    whole = replace(
        draft,
        summary="café 🚀\nexplain is \x1b[1mempty",
        description=AWKWARD_TEXT,
        target=server.target,
        severity=server.severity,
        keywords=("Regression",),
        depends_on=(parent,),
    )

    bug = tracker.read_bug(tracker.create(whole))

    assert (bug.access, bug.summary) == (BugAccess.READABLE, "café 🚀 explain is empty")
    assert (bug.product, bug.component) == (server.product, server.component)
    assert (bug.versions, bug.targets) == ((server.version,), (server.target,))
    assert (bug.severity, bug.keywords) == (server.severity, ("Regression",))
    assert (bug.depends_on, tracker.read_bug(parent).blocks) == ((parent,), (bug.id,))
    assert (bug.restricted, bug.duplicate_of, bug.clone_of) == (False, None, None)
    assert before <= bug.created_at <= bug.changed_at <= tracker.clock()
    assert tracker.descriptions([bug.id]) == {bug.id: AWKWARD_TEXT}


def test_a_bug_too_long_is_cut_but_can_be_found(tracker, server, draft, token):
    long = replace(draft, summary="é" * 300, description="é\n" * 40_000 + token)

    bug = tracker.read_bug(tracker.create(long))

    assert (len(bug.summary), bug.targets) == (255, ())
    assert tracker.find_created(server.product, token) == bug.id


def test_text_that_looks_like_a_number_stays_text(tracker, human, draft):
    number = tracker.create(replace(draft, summary="4.10", description="007"))
    human.update(number, whiteboard="4.10")

    bug = tracker.read_bug(number)

    assert (bug.summary, bug.whiteboard) == ("4.10", "4.10")
    assert tracker.descriptions([number]) == {number: "007"}


def test_a_bug_filed_in_a_group_is_hidden_from_the_start(connect, tracker, server, draft):
    member = connect(server.person_key)

    bug = member.read_bug(member.create(replace(draft, groups=(server.group,))))

    assert (bug.access, bug.restricted, bug.groups) == (BugAccess.READABLE, True, (server.group,))
    assert tracker.read_bug(bug.id) == Bug(bug.id, BugAccess.PRIVATE, restricted=True)


def test_a_refused_bug_leaves_nothing_behind(connect, tracker, server, draft, token):
    for code, wrong in [
        (51, {"component": token}),
        (51, {"version": token}),
        (51, {"target": token}),
        (51, {"keywords": (token,)}),
        (101, {"depends_on": (ABSENT,)}),
        (106, {"product": token}),
        (120, {"groups": (token,)}),
    ]:
        with pytest.raises(Refused, match=f"error {code}"):
            tracker.create(replace(draft, **wrong))
    with pytest.raises(Refused, match="release_field"):
        connect(release_field="cf_nothing").create(replace(draft, target=server.target))

    assert tracker.find_created(server.product, token) is None


def test_the_bug_found_is_the_first_with_the_marker_in_its_description(
    tracker, server, human, file, draft, token
):
    bystander = file(description=f"{token}0")
    human.update(bystander, comment=f"See {token}")
    assert tracker.find_created(server.product, token) is None

    ours = tracker.create(draft)
    clone = human.clone(ours)
    human.mark_duplicate(ours, of=bystander)

    assert tracker.find_created(server.product, token) == ours
    closed, copy = tracker.read_bugs([ours, clone])
    assert (closed.resolution, closed.duplicate_of) == ("DUPLICATE", bystander)
    assert copy.depends_on == (ours,)
    assert tracker.descriptions([clone])[clone].endswith(f"#{ours} +++\n\n{token}")


def test_hidden_and_missing_bugs_stop_no_other_and_pages_are_followed(tracker, server, file, token):
    filed = [file(groups=[server.group] if place in (1, 8) else []) for place in range(9)]
    expected = dict.fromkeys(filed, BugAccess.READABLE) | {ABSENT: BugAccess.MISSING}
    expected |= {filed[1]: BugAccess.PRIVATE, filed[8]: BugAccess.PRIVATE}
    wanted = [ABSENT, *filed[::-1], filed[0]]

    bugs = tracker.read_bugs(wanted)
    answered = {}
    while left := set(expected) - set(answered):
        some = tracker.read_some(left)
        assert some
        answered |= {bug.id: bug for bug in some}

    assert [(bug.id, bug.access) for bug in bugs] == [(each, expected[each]) for each in wanted]
    assert answered == {bug.id: bug for bug in bugs}
    found = tracker.search(BugQuery((server.product,), whiteboard=token))
    assert found == [answered[each] for each in filed if expected[each] is BugAccess.READABLE]


def test_each_part_of_a_query_narrows_it(tracker, server, human, file, token):
    plain = file(target="---", qa_contact="")
    contact = human.bug(plain)["creator"]
    special = file(qa_contact=contact, whiteboard=f"{token} [a_b]", status=server.status)
    changed = tracker.read_bug(special).changed_at.astimezone(timezone(timedelta(hours=9)))
    ours = BugQuery((server.product, token), whiteboard=token.upper())

    for part, expected in [
        ({}, [plain, special]),
        ({"products": (token,)}, []),
        ({"statuses": (server.status, "UNHEARD_OF")}, [special]),
        ({"statuses": ("UNHEARD_OF",)}, []),
        ({"targets": (server.target,)}, [special]),
        ({"targets": ("---", "9.99.z")}, [plain]),
        ({"qa_contact": contact}, [special]),
        ({"qa_contact": f"{token}@example.com"}, []),
        ({"whiteboard": f"{token} [a_b]"}, [special]),
        ({"changed_since": changed, "qa_contact": contact}, [special]),
        ({"changed_since": changed + timedelta(seconds=1)}, []),
    ]:
        assert numbers(tracker.search(replace(ours, **part))) == expected, part


def test_mentions_are_found_in_summaries_and_in_comments_that_we_may_read(
    tracker, server, human, file, token
):
    titled = file(f"{token}-Café is empty", description="Nothing")
    commented, secret, _bystander = file(), file(), file(f"{token}-aXb")
    human.update(commented, comment=f"Try {token}-a_b, or not")
    human.update(secret, comment={"body": f"{token}-a_b", "is_private": True})
    misses = [f"{token}-miss-{number}" for number in range(9)]
    mentions = (f"{token}-café is".upper(), *misses, f"{token}-a_b, or")
    query = BugQuery((server.product,), mentions=mentions)

    since = tracker.read_bug(titled).created_at

    assert numbers(tracker.search(replace(query, changed_since=since))) == [titled, commented]


def test_only_public_descriptions_are_given(connect, tracker, server, human, file):
    public, blank = file(description="For all"), file(description="")
    hidden, insiders = file(groups=[server.group]), file(comment_is_private=True)
    human.update(insiders, comment="Not the description")

    found = tracker.descriptions([public, blank, hidden, insiders, ABSENT])

    assert found == {public: "For all", blank: ""}
    assert connect(server.person_key).descriptions([insiders]) == {}


def test_an_update_can_be_found_again_with_the_status_that_it_replaced(
    tracker, server, human, file, token
):
    bug = file(status=server.status)
    assert tracker.find_update(bug, token) is None

    receipt = tracker.update(bug, status=server.next_status, comment=f"{AWKWARD_TEXT}\n{token}")
    human.update(bug, status=server.status, comment=f"> {token}")

    assert receipt == tracker.find_update(bug, token) == Receipt(server.status)
    assert human.comments(bug)[0] == f"{AWKWARD_TEXT}\n{token}"
    first, ours, last = tracker.moves(bug)
    assert (ours.old, ours.new, last.new) == (server.status, server.next_status, server.status)
    assert first.at <= ours.at <= last.at
    assert ours.author != first.author == last.author == human.bug(bug)["creator"]


def test_a_duplicate_that_an_update_reopened_can_be_closed_as_it_was(
    tracker, server, human, file, token
):
    bug, original = file(), file()
    human.update(bug, dupe_of=original)
    closed = human.bug(bug)["status"]

    receipt = tracker.update(bug, status=server.next_status, comment=token)
    assert receipt == tracker.find_update(bug, token) == Receipt(closed, "DUPLICATE", original)
    tracker.update(
        bug, status=closed, resolution="DUPLICATE", duplicate_of=original, comment="Back"
    )

    restored = tracker.read_bug(bug)
    assert (restored.state, restored.duplicate_of) == (f"{closed} DUPLICATE", original)


def test_an_update_is_applied_whole_or_not_at_all(tracker, server, human, file):
    bug = file(status=server.status)

    with pytest.raises(Refused, match="error 51"):
        tracker.update(bug, status="UNHEARD_OF", comment="Lost")
    with pytest.raises(Refused, match="insider"):
        tracker.update(bug, status=server.next_status, comment="Lost", private=True)

    assert tracker.update(bug, status=server.status, comment="Kept") == Receipt(None)
    assert human.comments(bug) == ["Kept"]


def test_a_private_comment_is_found_by_its_author_only(connect, tracker, server, file, token):
    bug, insider = file(), connect(server.person_key)

    insider.update(bug, status=None, comment=token, private=True)

    assert insider.find_update(bug, token) == Receipt(None)
    assert tracker.find_update(bug, token) is None


def test_control_characters_from_anyone_hide_nothing(tracker, server, human, file, token):
    bug = file(whiteboard=f"{token} \x07")
    human.update(bug, comment="\x1b[31mpasted from a terminal")

    tracker.update(bug, status=None, comment=f"\x1b[31mred\x00\r\n{token}")

    assert human.comments(bug)[-1] == f"red\n{token}"
    assert tracker.find_update(bug, token) == Receipt(None)
    assert numbers(tracker.search(BugQuery((server.product,), whiteboard=token))) == [bug]


def test_pull_requests_are_read(tracker, human, file):
    bug = file()
    human.attach_pull_request(bug, "https://github.com/Example/operator/pull/7")

    assert tracker.read_bug(bug).pull_requests == ("https://github.com/example/operator/pull/7",)


def test_a_products_values_are_listed(tracker, server, token):
    values = tracker.product_values(server.product)

    assert server.component in values.components
    assert server.version in values.versions
    assert "---" not in values.targets
    assert (server.target in values.targets) == (server.flavour == "upstream")
    with pytest.raises(NotFound, match=token):
        tracker.product_values(token)


def test_a_sample_shows_whether_the_settings_work(connect, tracker, server, file, token):
    file()

    assert tracker.sample_bug(server.product).product == server.product
    assert tracker.sample_bug(token) is None
    with pytest.raises(BadInput, match="release_field"):
        connect(release_field="cf_nothing").sample_bug(server.product)
    with pytest.raises(Refused, match="API key"):
        connect("wrong").sample_bug(server.product)


def test_a_wrong_key_is_not_taken_for_an_unreadable_bug(connect, file):
    with pytest.raises(Refused, match="API key"):
        connect("wrong").read_bug(file())
