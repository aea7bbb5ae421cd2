"""What a reader may not see shows in no list, filter or page boundary."""

import pytest

from crdtrack.access.actions import create_token
from crdtrack.access.views import list_audit
from crdtrack.bugs.views import list_bugs
from crdtrack.history.views.builds import list_streams
from crdtrack.model.people import ANONYMOUS, SERVICE
from crdtrack.outbox.views import list_deliveries
from crdtrack.triage.actions import file_bug
from tests.support.reuse import set_up_once
from tests.support.world import GADGETS, QE, WIDGETS, bad, good, nightly, stream


@pytest.fixture
@set_up_once
def secret(world):
    """A bug that crdtrack filed and verified, and that was restricted afterwards."""
    (world.folder / "key").write_text("human")
    world.arrives(nightly(1), bad(), bad(name=GADGETS))
    bug = file_bug(world.service, QE, world.failure().id, component="Samples").bug
    world.person.update(bug, status="ON_QA")
    assert world.arrives(nightly(2), good(), bad(name=GADGETS)).verified == [bug]
    world.person.restrict(bug)
    world.sync()
    return bug


def test_the_audit_trail_keeps_a_restricted_bugs_text_and_the_tokens_from_a_viewer(world, secret):
    create_token(world.service, SERVICE, QE)

    whole, seen = (list_audit(world.service, r).model_dump_json() for r in (SERVICE, ANONYMOUS))

    for text in ("Samples", "token.create"):
        assert (text in whole, text in seen) == (True, False)


def test_writes_to_a_restricted_bug_cannot_be_counted_by_paging(world, secret):
    page = list_deliveries(world.service, ANONYMOUS, destination="bugzilla", limit=1)

    assert ([each.bug for each in page.deliveries], page.next) == ([None], None)


def test_bugs_are_filtered_and_no_filter_matches_a_restricted_one(world, secret):
    world.configure(streams=[stream("nightly"), stream("nightly", "4.2")])
    other = world.linked_bug(GADGETS, target="4.2.0", assigned_to="qa@example.com")

    def listed(reader, **only):
        return [bug.id for bug in list_bugs(world.service, reader, **only, limit=1).bugs]

    for only in ({"release": "4.2"}, {"status": "ON_QA"}, {"assignee": "QA@example.com"}):
        assert listed(QE, **only) == [other]
    for only in ({"release": "4.3"}, {"status": "VERIFIED"}, {"crd": WIDGETS}):
        assert (listed(QE, **only), listed(ANONYMOUS, **only)) == ([secret], [])
    assert listed(ANONYMOUS) == [secret]
    assert len(list_streams(world.service, QE, release="4.2").streams) == 1
