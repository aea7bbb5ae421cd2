import pytest

from crdtrack.model.bugs import Receipt
from crdtrack.model.errors import Unreachable

MARKER = "crdtrack-write-1"
COMMENT = f"It passes.\n\n{MARKER}"


@pytest.fixture
def bug(human, clock):
    filed = human.file("Broken", status="ON_QA")
    clock.tick()
    return filed


def verify(tracker, bug):
    return tracker.update(bug, status="VERIFIED", comment=COMMENT)


def writes(proxy):
    return [path for method, path in proxy.requests if method != "GET"]


def test_status_and_comment_go_in_one_update(tracker, human, proxy, bug):
    assert verify(tracker, bug) == Receipt("ON_QA")
    assert (human.bug(bug)["status"], human.comments(bug)) == ("VERIFIED", [COMMENT])
    assert writes(proxy) == [f"/rest/bug/{bug}"]


def test_a_comment_alone_changes_no_status(tracker, human, bug):
    assert tracker.update(bug, status=None, comment=COMMENT) == Receipt(None)
    assert tracker.find_update(bug, MARKER) == Receipt(None)
    assert human.bug(bug)["status"] == "ON_QA"


@pytest.mark.parametrize(("theirs", "replaced"), [("ASSIGNED", "ASSIGNED"), ("VERIFIED", None)])
def test_the_receipt_shows_a_person_who_got_in_first(tracker, human, proxy, bug, theirs, replaced):
    proxy.before_next_put(lambda: human.update(bug, status=theirs))

    assert verify(tracker, bug) == Receipt(replaced)
    assert tracker.find_update(bug, MARKER) == Receipt(replaced)


def test_control_characters_never_reach_a_comment(tracker, human, bug):
    tracker.update(bug, status=None, comment="\x1b[31mred\x1b[0m\x00\x07\r\n\tcafé 🚀\rend")
    assert human.comments(bug) == ["red\n\tcafé 🚀\nend"]


@pytest.mark.parametrize(
    "body",
    ["é" * 70_000 + "\n", "line\n" * 20_000, "x" * 70_000 + " "],
    ids=["one line", "many lines", "no other line"],
)
def test_a_long_comment_is_cut_but_keeps_its_marker(tracker, human, bug, body):
    tracker.update(bug, status="VERIFIED", comment=f"{body}{MARKER}\n")

    (posted,) = human.comments(bug)

    assert (len(posted), posted[:4]) == (65_535, body[:4])
    assert tracker.find_update(bug, MARKER) == Receipt("ON_QA")


def test_a_comment_at_the_limit_is_left_whole(tracker, human, bug):
    tracker.update(bug, status=None, comment="x" * 65_535)
    assert human.comments(bug) == ["x" * 65_535]


def test_an_update_whose_reply_was_lost_is_not_retried_and_can_be_found(tracker, proxy, bug):
    proxy.drop_next_put_reply()
    with pytest.raises(Unreachable):
        verify(tracker, bug)

    assert tracker.find_update(bug, MARKER) == Receipt("ON_QA")
    assert len(writes(proxy)) == 1


def test_an_update_that_never_arrived_is_not_found(tracker, human, proxy, bug):
    proxy.drop_next_put()
    with pytest.raises(Unreachable):
        verify(tracker, bug)

    assert tracker.find_update(bug, MARKER) is None
    assert human.bug(bug)["status"] == "ON_QA"


def test_a_longer_marker_is_not_mistaken_for_ours(tracker, bug):
    tracker.update(bug, status=None, comment=f"{MARKER}2")
    assert tracker.find_update(bug, MARKER) is None


def test_later_changes_and_quotes_do_not_alter_what_is_found(tracker, human, clock, bug):
    verify(tracker, bug)
    human.update(bug, status="ASSIGNED", comment=f"> {MARKER}\nNo, it does not.")
    clock.tick()
    tracker.update(bug, status="VERIFIED", comment="crdtrack-write-2")

    assert tracker.find_update(bug, MARKER) == Receipt("ON_QA")


def test_two_of_our_updates_in_one_second_are_told_apart(tracker, human, bug):
    human.update(bug, status="ASSIGNED")
    verify(tracker, bug)
    tracker.update(bug, status="ASSIGNED", comment="Putting it back.\ncrdtrack-write-2")

    assert tracker.find_update(bug, MARKER) == Receipt("ASSIGNED")
    assert tracker.find_update(bug, "crdtrack-write-2") == Receipt("VERIFIED")


def test_a_second_comment_in_that_second_does_not_hide_an_overwrite(tracker, human, bug):
    human.update(bug, status="ASSIGNED")
    verify(tracker, bug)
    tracker.update(bug, status=None, comment="One more thing.")

    assert tracker.find_update(bug, MARKER) == Receipt("ASSIGNED")


def as_listed(changes):
    return changes


def backwards(changes):
    return changes[::-1]


def run_together(changes):
    joined = {side: " ".join(change[side] for change in changes) for side in ("removed", "added")}
    return [{"field_name": "status", **joined}]


@pytest.mark.parametrize("merge", [as_listed, backwards, run_together])
def test_our_change_is_picked_out_of_a_merged_history_entry(connect, human, proxy, merge):
    def remerge(path, body):
        if path.endswith("/history"):
            (entry,) = body["bugs"][0]["history"]
            entry["changes"] = merge(entry["changes"])

    tracker = connect("human")
    bug = human.file("Broken", status="ON_QA")
    human.update(bug, status="ASSIGNED", comment="Still broken.")
    verify(tracker, bug)
    proxy.rewrite_replies(remerge)

    assert tracker.find_update(bug, MARKER) == Receipt("ASSIGNED")
