"""What every `Tracker` must do, held against both stand-ins and against any real Bugzilla.

The tests share one server and leave their bugs on it, so each looks only at its own.
tests/support/live_bugzilla.py tells how to name a real one.
"""

from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from datetime import timedelta, timezone
from uuid import uuid4

import pytest

from crdtrack.model.bugs import Bug, BugAccess, BugQuery, NewBug, Receipt
from crdtrack.model.errors import BadInput, NotFound, Refused
from tests.support.live_bugzilla import LIVE
from tests.trackers.servers import Bugzilla, Jira, running

AWKWARD_TEXT = "  café 🚀 <b>&amp; 100% \\_ \"x\" 'y'\n\tsecond line"
PROTOCOLS = ("rest", "xmlrpc")
SERVERS = [
    *(f"{flavour}-{protocol}" for flavour in ("upstream", "redhat") for protocol in PROTOCOLS),
    *("jira-cloud", "jira-data-center"),
    *(pytest.param(f"live-{protocol}", marks=LIVE.marks) for protocol in PROTOCOLS),
]


@pytest.fixture(scope="module", params=SERVERS)
def server(request, jira_spec):
    with running(request.param, jira_spec) as server:
        yield server


@pytest.fixture
def connect(server, monkeypatch):
    with ExitStack() as opened:

        def tracker(key=server.key, **settings):
            return opened.enter_context(closing(server.connect(key, monkeypatch, **settings)))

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
    usual = {name: getattr(server, name) for name in ("component", "version", "target")}
    usual |= server.place() | {"whiteboard": token}
    return lambda summary="Contract test", **given: human.file(summary, **usual | given)


@pytest.fixture
def draft(server, token):
    return NewBug(server.product, server.component, "Contract test", token, server.version)


def login_of(server, human, bug):
    """That of whoever filed it."""
    creator = human.bug(bug)["creator"]
    return f"{creator}@example.com" if isinstance(server, Jira) else creator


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

    filed = tracker.create(whole)
    tracker.complete(filed, whole)
    bug = tracker.read_bug(filed)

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
    refusals = [
        ("error 51|components", {"component": token}),
        ("error 51|versions", {"version": token}),
        ("error 51|customfield", {"target": token}),
        ("error 106|no project", {"product": server.other_product}),
        ("error 120|security", {"groups": (token,)}),
    ]
    if isinstance(server, Bugzilla):  # Jira takes any label, and is given links afterwards.
        refusals += [("error 51", {"keywords": (token,)})]
        refusals += [("error 101", {"depends_on": (server.absent,)})]
    for cause, wrong in refusals:
        with pytest.raises((Refused, NotFound), match=cause):
            tracker.create(replace(draft, **wrong))
    with pytest.raises((Refused, BadInput), match="release_field"):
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
    assert (closed.resolution, closed.duplicate_of) == (server.duplicate, bystander)
    assert copy.depends_on == (ours,)
    assert str(ours) in tracker.descriptions([clone])[clone].partition("\n")[0]


def test_a_bug_that_was_filed_twice_is_found_twice_but_not_its_clone(
    tracker, server, human, draft, token
):
    began = tracker.clock() - timedelta(seconds=1)
    marked = replace(draft, description=f"Text\n{token}")
    first = tracker.create(marked)
    human.clone(first)
    second = tracker.create(marked)

    assert tracker.find_creations(server.product, token, began) == [first, second]


def test_hidden_and_missing_bugs_stop_no_other_and_pages_are_followed(tracker, server, file, token):
    filed = [file(groups=[server.group] if place in (1, 8) else []) for place in range(9)]
    expected = dict.fromkeys(filed, BugAccess.READABLE) | {server.absent: server.absence}
    expected |= {filed[1]: BugAccess.PRIVATE, filed[8]: BugAccess.PRIVATE}
    wanted = [server.absent, *filed[::-1], filed[0]]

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
    contact = login_of(server, human, plain)
    special = file(qa_contact=contact, whiteboard=f"{token} [a_b]", status=server.status)
    changed = tracker.read_bug(special).changed_at.astimezone(timezone(timedelta(hours=9)))
    ours = BugQuery((server.product,), whiteboard=token.upper())

    for part, expected in [
        ({}, [plain, special]),
        ({"statuses": (server.status, "UNHEARD_OF")}, [special]),
        ({"statuses": (server.next_status,)}, []),
        ({"targets": (server.target,)}, [special]),
        ({"targets": ("---", "9.99.z")}, [plain]),
        ({"qa_contact": contact}, [special]),
        ({"qa_contact": f"{token}@example.com"}, []),
        ({"whiteboard": f"{token} [a_b]"}, [special]),
        ({"changed_since": changed, "qa_contact": contact}, [special]),
        ({"changed_since": changed + timedelta(seconds=1)}, []),
    ]:
        assert numbers(tracker.search(replace(ours, **part))) == expected, part


def test_an_unknown_product_or_status_finds_nothing_or_is_refused(tracker, server, file, token):
    file()
    ours = BugQuery((server.product,), whiteboard=token)

    for part in ({"products": (server.other_product,)}, {"statuses": ("UNHEARD_OF",)}):
        with pytest.raises(Refused) if isinstance(server, Jira) else nullcontext():
            assert tracker.search(replace(ours, **part)) == []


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
    hidden = file(groups=[server.group])

    found = tracker.descriptions([public, blank, hidden, server.absent])

    assert found == {public: "For all", blank: ""}
    if isinstance(server, Bugzilla):  # Its description is a comment, which can be private.
        insiders = file(comment_is_private=True)
        human.update(insiders, comment="Not the description")
        for reader in (tracker, connect(server.person_key)):
            assert reader.descriptions([insiders]) == {}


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
    assert ours.author != first.author == last.author


def test_a_duplicate_that_an_update_reopened_can_be_closed_as_it_was(
    tracker, server, human, file, token
):
    bug, original = file(), file()
    human.mark_duplicate(bug, of=original)
    closed = human.bug(bug)["status"]

    receipt = tracker.update(bug, status=server.next_status, comment=token)
    assert receipt == tracker.find_update(bug, token)
    assert (receipt.previous_status, receipt.previous_resolution) == (closed, server.duplicate)
    as_it_was = {"resolution": server.duplicate, "duplicate_of": receipt.previous_duplicate_of}
    tracker.update(bug, status=closed, comment="Back", **as_it_was)

    restored = tracker.read_bug(bug)
    assert (restored.state, restored.duplicate_of) == (f"{closed} {server.duplicate}", original)


def test_a_refused_update_leaves_nothing_behind(tracker, server, human, file):
    bug = file(status=server.status)

    with pytest.raises(Refused, match=r"error 51|no transition"):
        tracker.update(bug, status="UNHEARD_OF", comment="Lost")
    with pytest.raises(Refused, match=r"insider|comment"):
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
    assert (server.target in values.targets) == (server.flavour != "redhat")
    with pytest.raises(NotFound, match=server.other_product):
        tracker.product_values(server.other_product)


def test_a_sample_shows_whether_the_settings_work(connect, tracker, server, file, token):
    file()

    assert tracker.sample_bug(server.product).product == server.product
    assert tracker.sample_bug(server.other_product) is None
    with pytest.raises(BadInput, match="release_field"):
        connect(release_field="cf_nothing").sample_bug(server.product)
    with pytest.raises(Refused, match=r"API key|token"):
        connect("wrong").sample_bug(server.product)


def test_a_wrong_key_is_not_taken_for_an_unreadable_bug(connect, file):
    with pytest.raises(Refused, match=r"API key|token"):
        connect("wrong").read_bug(file())
