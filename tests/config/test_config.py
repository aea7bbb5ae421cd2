import codecs
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import pytest

from crdtrack.config.fields import runs_after
from crdtrack.model.errors import BadInput
from crdtrack.service import load_config

STREAM = """\
streams:
  - name: nightly
    release: 4.10
    kind: nightly
    registry: {repository: 127.0.0.1:5000/ocp/release}
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "crdtrack.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path)

    return write_and_load


def test_an_unquoted_4_10_is_not_4_1(load):
    assert load(STREAM).streams[0].release == "4.10"


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + STREAM.encode(),
        STREAM.encode("utf-16"),
        STREAM.replace("\n", "\r\n"),
        f"---\n{STREAM}webhooks:\n#  - url: later\n---\n",
    ],
    ids=["bom", "utf-16", "crlf", "commented-out"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, saved):
    assert load(saved) == load(STREAM)


def test_relative_paths_start_at_the_config_file(load, tmp_path):
    assert load(STREAM).database == f"sqlite:///{tmp_path}/crdtrack.db"


@pytest.mark.parametrize(
    ("target", "meant"),
    [
        ("oci:images:4.2.0", "oci:{here}/images:4.2.0"),
        ("git:operator@v1:config/crd", "git:{here}/operator@v1:config/crd"),
        ("git:/srv/operator@v1", "git:/srv/operator@v1"),
        ("git:file:///srv/operator@v1", "git:file:///srv/operator@v1"),
        ("127.0.0.1:5000/ocp/release:4.2.0", "127.0.0.1:5000/ocp/release:4.2.0"),
    ],
)
def test_a_path_inside_a_target_starts_at_the_config_file_too(load, tmp_path, target, meant):
    (stream,) = load(f"{STREAM}    against: {target}\n").streams

    assert stream.against == meant.format(here=tmp_path)


def test_a_source_that_is_switched_off_does_not_count(load):
    assert load(STREAM + "    uploads: false\n    layout:\n") == load(STREAM)


def test_the_defaults_write_nothing_and_show_nothing(load):
    config = load("bugzilla: {url: 'http://127.0.0.1:8081'}")

    assert (config.bugzilla.write, config.anonymous_read) == (False, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("databse: x", "unknown key 'databse'; did you mean database?"),
        (STREAM.replace("kind", "knd"), "streams[0]: unknown key 'knd'; did you mean kind?"),
        (STREAM.replace("repository", "zzz"), "streams[0].registry: unknown key 'zzz'; the keys"),
        (STREAM.replace("kind: nightly", "kind: weekly"), "streams[0].kind: must be 'nightly'"),
        (STREAM.replace("4.10", "four"), "streams[0].release: 'four' is not a release"),
        (STREAM.replace("    release: 4.10\n", ""), "streams[0].release: is required"),
        (STREAM + "    layout: {path: x}\n", "needs exactly one of bundles, catalog, cluster"),
        (STREAM.replace("registry:", "uploads: false  #"), "streams[0]: needs exactly one of"),
        (STREAM.replace("registry:", "registy:"), "unknown key 'registy'; did you mean registry?"),
        (STREAM.replace("registry:", "uploads: maybe  #"), "[0].uploads: must be true or false"),
        (STREAM.replace("registry:", "bundles: here  #"), "streams[0]: needs `kubernetes`"),
        (STREAM + "    declared: here\n", "`declared` applies only to cluster"),
        ("streams: [nightly]", "streams[0]: must be a mapping"),
        (STREAM + "    schedule: hourly\n", "streams[0].schedule: needs five fields"),
        (STREAM + "    schedule: 61 * * * *\n", "streams[0].schedule"),
        (STREAM + "    kind: ci\n", ":6: the key 'kind' is given twice"),
        (STREAM + STREAM.removeprefix("streams:\n"), "two streams are named nightly"),
        ("stale_after: 6", "stale_after: must be a time such as"),
        ("database: crdtrack.db", "database: must be a URL"),
        ("bugzilla: {url: bugzilla.example.com}", "bugzilla.url: must be an http"),
        ("bugzilla: {url: 'http://a:hunter2@127.0.0.1'}", "must not hold a password"),
        ("bugzilla: {url: 'http://127.0.0.1', write: maybe}", "write: must be true or false"),
        ("bugzilla: {url: 'http://127.0.0.1', protocol: soap}", "protocol: must be 'rest' or"),
        ("webhooks: [{url: 'http://127.0.0.1'}]", "exactly one of secret_env and secret_file"),
        ("streams: [", ":1: "),
        ("- a", "must be a mapping"),
        ("", "holds 0 YAML documents"),
        (b"database: caf\xe9", "not UTF-8"),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_cause(load, content, message):
    with pytest.raises(BadInput, match=r"crdtrack\.yaml") as raised:
        load(content)

    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("secret", ["not base64 at all, but long enough!", "whsec_c2hvcnQ="])
def test_a_malformed_webhook_secret_is_refused_at_once_and_not_quoted(load, monkeypatch, secret):
    monkeypatch.setenv("HOOK", secret)

    with pytest.raises(BadInput, match=r"\$HOOK") as raised:
        load("webhooks: [{url: 'http://127.0.0.1', secret_env: HOOK}]")

    assert secret not in str(raised.value)


def test_writing_needs_an_api_key(load):
    with pytest.raises(BadInput, match="CRDTRACK_BUGZILLA_API_KEY"):
        load("bugzilla: {url: 'http://127.0.0.1', write: true}").check_secrets()


def test_each_bugzilla_product_has_releases_of_its_own(load):
    other = STREAM.removeprefix("streams:\n").replace("name: nightly", "name: b\n    product: cnv")
    config = load(f"{STREAM}{other}bugzilla: {{url: 'http://127.0.0.1', products: {{cnv: CNV}}}}")

    def named(product):
        return list(
            map(str, config.releases_named(("bugzilla", product), ["4.10.z", "4.10.0", "---"]))
        )

    assert named("OpenShift Container Platform") == ["openshift/4.10"]
    assert (named("CNV"), named("Fedora")) == (["cnv/4.10"], [])


def test_the_example_loads_as_it_is_and_with_its_options_switched_on(load, request):
    example = (request.config.rootpath / "config" / "example.yaml").read_text()

    assert load(example).bugzilla.write is False
    assert load(example.replace("#: ", "")).streams[0].against


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("0 3 * * 1", [4, 11, 18]),
        ("0 3 * * 0", [3, 10, 17]),
        ("0 3 * * 7", [3, 10, 17]),
        ("0 3 * * SAT-SUN", [2, 3, 9]),
        ("0 3 * * 0-1", [3, 4, 10]),
        ("0 3 * * */3", [2, 3, 6]),
        ("0 3 5 * mon", [4, 5, 11]),
        ("0 3 * * mon/2", [4, 6, 8, 11]),
        ("0 3 last * *", [30, 31, 31, 29]),
        ("0 3 30 2 *", []),
        ("0 */24 * * *", [3, 4, 5]),
        ("@weekly", [3, 10, 17]),
    ],
)
def test_a_schedule_means_what_it_means_to_cron(line, days):
    runs = runs_after(line, datetime(2019, 11, 2, tzinfo=UTC))  # A Saturday.

    assert [moment.day for moment in islice(runs, len(days) or 1)] == days


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("0 0 1 jan-dec/3 *", ["01-01 00:00", "04-01 00:00"]),
        ("@hourly", ["11-02 01:00", "11-02 02:00"]),
        ("*/60 * * * *", ["11-02 01:00", "11-02 02:00"]),
    ],
)
def test_steps_and_nicknames_are_those_of_cron(line, runs):
    found = runs_after(line, datetime(2019, 11, 2, tzinfo=UTC))

    assert [f"{moment:%m-%d %H:%M}" for moment in islice(found, 2)] == runs


def test_an_endless_file_is_refused():
    with pytest.raises(BadInput, match="/dev/zero: it is larger than the limit of 1 MiB"):
        load_config(Path("/dev/zero"))
