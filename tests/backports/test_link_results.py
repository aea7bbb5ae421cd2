"""The shortcuts by which history is read must change no answer."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

from hypothesis import example, given, settings
from hypothesis import strategies as st

from crdtrack.backports.evidence import LinkResults
from crdtrack.backports.policy import read_absence, read_link
from crdtrack.bugs.evidence import present_paths
from crdtrack.bugs.policy.outcomes import ReleaseEvidence, run_at
from crdtrack.history.evidence import stream_histories
from crdtrack.history.store.builds import scanned_builds
from crdtrack.history.store.results import load_results
from crdtrack.history.store.runs import holders_of
from crdtrack.model.bugs import Link
from crdtrack.model.history import Subject
from crdtrack.model.people import SERVICE
from crdtrack.scheduler.actions import discard_build
from tests.support.set_up_costs import how_many
from tests.support.world import (
    GADGETS,
    WIDGETS,
    World,
    bad,
    build_name,
    good,
    stream,
    undecodable,
    untyped,
)

NOWHERE = SimpleNamespace(url="http://127.0.0.1:1", secret="unused")
DEFAULT, PREVIEW = "Default", "TechPreviewNoUpgrade"
CRDS = {
    "good": [good()],
    "bad": [bad()],
    "absent": [],
    "undecodable": [undecodable()],
    "default alone": [good(feature_set=DEFAULT)],
    "bad preview": [good(feature_set=DEFAULT), bad(feature_set=PREVIEW)],
    "good preview": [good(feature_set=DEFAULT), good(feature_set=PREVIEW)],
    "untyped": [untyped("a")],
    "typed": [untyped()],
}
SUBJECTS = [Subject(WIDGETS, "explain"), Subject(WIDGETS, "structural")]
LINKS = [Link(0, *subject, path) for subject in SUBJECTS for path in ("", "spec.a")]
BUILDS = st.dictionaries(
    st.integers(1, 9),
    st.tuples(st.sampled_from(["nightly", "ci"]), st.sampled_from(list(CRDS)), st.booleans()),
    min_size=3,
    max_size=6,
)


def check_readings(service, tx, streams):
    (release,) = service.config.releases
    paths = present_paths(tx, LINKS, streams)
    case = ReleaseEvidence(streams=streams, paths=paths)
    quick = LinkResults(service, tx, [release], LINKS)
    for link in LINKS:
        absent = read_absence(case, release, link, holders_of(tx, [WIDGETS])[WIDGETS])
        for has_open_bug in (False, True):
            whole = absent or read_link(case, link, has_open_bug=has_open_bug)
            found = quick.read(release, link, has_open_bug=has_open_bug)
            assert replace(found, run=None) == replace(whole, run=None)
            assert (found.build, found.operator) == (whole.build, whole.operator)


def check_runs(tx, history):
    for build in scanned_builds(tx, history.stream):
        sheet = load_results(tx, build.id)
        for subject in SUBJECTS:
            run = run_at(Link(0, *subject), history, build)
            assert (run.results if run else ()) == sheet.get(subject, ())


@settings(max_examples=how_many(6))
@given(BUILDS, st.booleans())
@example({1: ("nightly", "bad preview", False), 2: ("nightly", "default alone", False)}, False)
@example({day: ("ci", s, False) for day, s in enumerate(["bad", "absent", "bad"], 1)}, False)
def test_runs_and_readings_say_what_the_builds_do(tmp_path_factory, builds, retires_ci):
    with closing(World(tmp_path_factory.mktemp("world"), NOWHERE, NOWHERE, NOWHERE)) as world:
        world.configure(webhooks=[], bugzilla=None)
        for day, (kind, state, _) in builds.items():
            world.arrives(build_name(kind, day), good(name=GADGETS), *CRDS[state])
        for day, (kind, _, is_discarded) in list(builds.items())[:2]:
            if is_discarded:
                discard_build(world.service, SERVICE, stream(kind)["name"], build_name(kind, day))
        if retires_ci:
            world.configure(streams=[stream("nightly")])

        with world.service.database.read() as tx:
            streams = stream_histories(world.service, tx, world.service.config.releases, SUBJECTS)
            check_readings(world.service, tx, streams)
            for history in streams:
                check_runs(tx, history)
