"""On the benchmarks' made-up history, which must be what real syncs would have stored."""

import re
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import Engine, event, text

from benchmarks.history.addresses import addresses
from benchmarks.history.installation import generate, opened
from benchmarks.history.script import END, Script
from crdtrack.access.actions import create_token
from crdtrack.dashboards.failures import list_failures
from crdtrack.history.views.results import list_results
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app

pytestmark = pytest.mark.thorough

SHORT = Script(sprints=3, releases=2, crds=40, builds_a_sprint=5, bugs_of_an_advisory=4)
LONG = replace(SHORT, sprints=7, bugs_of_an_advisory=8)
WHOLE_TABLE = re.compile(r"SCAN (builds|entries|runs|links|bugs|failure_streams|advisory_bugs)\w*$")
STOPS_EARLY = re.compile(r"\sLIMIT |^SELECT EXISTS")
RUNS = text("""
    SELECT crd, "check", results_hash, first.name, previous.name FROM runs
    JOIN builds first ON first.id = first_build_id
    LEFT JOIN builds previous ON previous.id = previous_build_id
""")


@contextmanager
def recorded_queries():
    queries = []

    def record(_tx, _cursor, statement, parameters, *_):
        queries.append((statement, parameters))

    event.listen(Engine, "before_cursor_execute", record)
    try:
        yield queries
    finally:
        event.remove(Engine, "before_cursor_execute", record)


def queries_by_work(installation, script):
    # With the clock stopped, two syncs end the sweep, and nothing falls due between requests.
    installation = replace(installation, now=lambda: END + timedelta(hours=1))
    installation.sync()
    installation.sync()
    app, found = create_app(installation), {}
    token = create_token(installation, SERVICE, Actor("reader", Role.ADMIN))
    for label, address in addresses(app, installation, script).items():
        with recorded_queries() as found[label]:
            reply = app.test_client().get(address, headers={"Authorization": f"Bearer {token}"})
        assert reply.status_code == 200, address
    with recorded_queries() as found["sync"]:
        installation.sync()
    return found


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    folders = {script: tmp_path_factory.mktemp("history") for script in (SHORT, LONG)}
    for script, folder in folders.items():
        generate(folder, script)
    with opened(folders[SHORT], SHORT) as short, opened(folders[LONG], LONG) as long:
        yield (short, queries_by_work(short, SHORT)), (long, queries_by_work(long, LONG))


def test_more_history_and_more_bugs_take_no_more_queries(sizes):
    (_, short), (_, long) = sizes

    assert len(long) > 100
    counts = {label: (len(short[label]), len(long[label])) for label in long}
    # A search that finds builds or failures only in the longer one has those to load.
    assert {
        label: pair for label, pair in counts.items() if pair[1] > pair[0] + ("search" in label)
    } == {}


def test_no_route_and_no_idle_sync_reads_a_whole_table_that_grows(sizes):
    _, (installation, work) = sizes

    with installation.database.read() as tx:
        scans = {
            (label, step.detail)
            for label, queries in work.items()
            for statement, parameters in dict(queries).items()
            if statement.startswith(("SELECT", "WITH")) and not STOPS_EARLY.search(statement)
            for step in tx.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
            if WHOLE_TABLE.match(step.detail)
        }

    assert scans == set()


@pytest.mark.parametrize("only", [{}, {"release": "4.19"}, {"stream": "4.20.0-0.ci"}])
def test_pages_of_a_rare_result_add_up_to_one_for_each_build(sizes, only):
    _, (installation, _) = sizes
    found, page = [], None
    while page is None or page.next:
        rare = {"crd": "kind0s.example.com", "outcome": "fail", "after": page and page.next}
        page = list_results(installation, SERVICE, **only, **rare, limit=13)
        found += [result.build for result in page.results]

    streams = only.get("stream") or only.get("release", "")
    assert found == [b.name for b in LONG.builds() if b.line.name.startswith(streams)][::-1]


def test_generated_history_is_what_real_syncs_store(sizes, tmp_path):
    (generated, _), _ = sizes
    with opened(tmp_path, SHORT) as real:
        for number, build in enumerate(SHORT.builds(), 1):
            real.publish(build, SHORT.crds_after(build.sprint, build.line.rank))
            if number == len(SHORT.lines):
                real.sync()  # The baseline.
        real.sync()

        assert stored(real) == stored(generated)


def stored(service):
    ids = {"first_bad_id", "last_good_id", "fixed_in_id"}
    unlike = dict.fromkeys(("id", "bugs", "needs_bug", *ids), True)
    unlike |= {"streams": {"__all__": {"reproduce", *ids}}, "findings": {"__all__": ids}}
    failures = {
        (each.release, each.crd, each.check): each.model_dump(exclude=unlike)
        for each in list_failures(service, SERVICE).failures
    }
    assert failures
    with service.database.read() as tx:
        return failures, set(tx.execute(RUNS))
