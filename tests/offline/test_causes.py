"""Causes, harm, severities, the formats for pull requests, and waivers of causes and globs."""

import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from markdown_it import MarkdownIt

from crdtrack.cli.main import main
from tests.support.crds import NAME, as_yaml, field, root, v1, version
from tests.support.targets import line_with, write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

GADGETS = "gadgets.example.com"
CHECK = ("check", "new", "--against", "old", "--check", "compatibility")
DIFF = ("diff", "old", "new")
both_commands = pytest.mark.parametrize("command", [CHECK, DIFF], ids=["check", "diff"])


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def findings(command=CHECK, *options):
    report = json.loads(run(*command, *options, "--format", "json").stdout)
    if "changes" in report:
        return [each for each in report["changes"] if each["severity"]]
    return [finding for result in report["results"] for finding in result["findings"]]


def sides(old, new):
    """Each is the fields of `spec`, or a list of CRDs."""
    for folder, side in (("old", old), ("new", new)):
        write(
            f"{folder}/crds.yaml", as_yaml(*(side if isinstance(side, list) else [v1(root(side))]))
        )


def login(**url):
    return field("object", properties={"url": field(description="Where to log in.", **url)})


def with_shared_type(size=None, **url):
    spec = {"main": login(**url), "backup": login(**url), "size": size or field("integer")}
    return [v1(root(spec)), v1(root({"proxy": login(**url)}), name=GADGETS)]


@pytest.fixture
def shared_type():
    sides(with_shared_type(), with_shared_type(maxLength=9))


@both_commands
def test_change_to_a_shared_type_is_shown_once_with_a_count(shared_type, command):
    # Waivers name this string, so it must not change between releases.
    assert [each["cause"] for each in findings(command)] == ["bound-tightened-1fa55038"] * 3
    text = run(*command).stdout
    assert text.count("`maxLength: 9` was added") == text.count("3 findings of cause") == 1
    assert NAME in text
    assert text.count(GADGETS) == 1
    assert run(*command, "-v").stdout.count("`maxLength: 9` was added") == 3


def test_cause_outlasts_other_work_on_the_new_crd():
    old = {"mode": field(enum=["a", "b", "c"]), "port": field("integer")}
    sides(old, old | {"mode": field(enum=["a", "b"])})
    (before,) = findings()
    later = {"mode": field(enum=["z", "b", "a"], description="Reworded."), "extra": field()}
    sides(old, old | later)
    assert [each["cause"] for each in findings()] == [before["cause"]]


LONG = "a" * 150


@pytest.mark.parametrize(
    ("old", "one", "other"),
    [
        (field(), field(maxLength=9), field(maxLength=8)),
        (field(), field(pattern=f"^{LONG}b$"), field(pattern=f"^{LONG}c$")),
        (field(default="a"), field(default=f"{LONG}b"), field(default=f"{LONG}c")),
        (field(enum=[*"abcdefgh"]), field(enum=["g"]), field(enum=["h"])),
        (
            field(),
            *(field(x_kubernetes_validations=[{"rule": f"self != '{LONG}{c}'"}]) for c in "bc"),
        ),
    ],
)
def test_other_edits_of_one_field_have_other_causes(old, one, other):
    causes = set()
    for new in (one, other):
        sides({"a": old}, {"a": new})
        causes |= {each["cause"] for each in findings()}
    assert len(causes) == 2


def test_namesakes_in_other_types_and_other_crds_have_other_causes():
    def crds(*, scope="Namespaced", **limit):
        spec = {
            name: field("object", properties={"url": field(description=name, **limit)})
            for name in ("database", "metrics")
        }
        return [v1(root(spec), scope=scope), v1(name=GADGETS, scope=scope)]

    sides(crds(), crds(scope="Cluster", maxLength=9))
    causes = [each["cause"] for each in findings()]
    assert len(causes) == len(set(causes)) == 6


def test_namesakes_without_descriptions_are_told_apart_by_their_neighbours():
    def spec(**switch):
        return {
            name: field("object", properties={other: field(), **switch})
            for name, other in (("tls", "ca"), ("backupTls", "ca"), ("debug", "level"))
        }

    sides(spec(enabled=field("boolean", description=None)), spec())
    backup, debug, tls = (each["cause"] for each in sorted(findings(), key=lambda f: f["path"]))
    assert backup == tls != debug


def test_break_in_one_version_is_not_the_break_in_all():
    def crd(alpha, stable):
        return [
            v1(versions=[version("v1", root(stable), storage=True), version("v0", root(alpha))])
        ]

    loose, tight = {"a": field()}, {"a": field(maxLength=9)}
    sides(crd(loose, loose), crd(tight, loose))
    assert run(*CHECK, "--write-waivers", "w.yaml", "--reason", "Alpha.").exit_code == 0
    sides(crd(loose, loose), crd(tight, tight))
    assert run(*CHECK, "--waivers", "w.yaml").exit_code == 1


@both_commands
def test_breaks_are_ranked_by_harm(command):
    old = {"a": field(), "b": field(), "c": field()}
    frozen = field(x_kubernetes_validations=[{"rule": "self == oldSelf"}])
    new = root({"a": field(maxLength=9), "b": frozen})
    versions = [version("v2", root(), storage=True)]
    sides([v1(root(old), name=GADGETS), v1()], [v1(new, name=GADGETS), v1(versions=versions)])
    harms = re.findall(r"harms ([a-z ]+)", run(*command).stdout)
    assert list(dict.fromkeys(harms)) == [
        "the upgrade",
        "stored data",
        "edits of existing objects",
        "only new objects",
    ]


def test_only_ratcheting_keeps_existing_objects_editable():
    def spec(**limit):
        return {"a": field(**limit), "list": field("array", items=field(**limit))}

    sides(spec(), spec(maxLength=9))
    assert [each["harm"] for each in findings()] == ["new-objects", "edits"]
    assert [each["harm"] for each in findings(CHECK, "--kubernetes", "1.29")] == ["edits"] * 2


def test_new_default_is_shown_without_verbose_and_does_not_fail():
    sides({"a": field()}, {"a": field(default="x")})
    result = run(*CHECK)
    assert result.exit_code == 0
    assert result.stdout.startswith(f"WARN  compatibility  {NAME}")
    assert "[default-added]" in result.stdout


@both_commands
def test_severity_of_a_rule_can_be_set(command):
    sides({"a": field(), "b": field()}, {"a": field(default="x"), "b": field(maxLength=9)})
    lowered = ("--warn", "bound-tightened")
    assert run(*command, *lowered).exit_code == 0
    assert run(*command, *lowered, "--error", "default-added").exit_code == 1
    assert {each["severity"] for each in findings(command, *lowered)} == {"warning"}
    misspelt = run(*command, "--error", "default-add")
    assert (misspelt.exit_code, "did you mean default-added?" in misspelt.stderr) == (2, True)
    assert run(*command, *lowered, "--error", "bound-tightened").exit_code == 2


def test_warning_that_the_base_has_is_not_new_when_it_is_raised():
    spec = {"a": field(description=None)}
    sides(spec, spec)
    command = ("check", "new", "--against", "old", "--error", "field-undescribed")
    assert (run(*command).exit_code, run(*command, "--only-new").exit_code) == (1, 0)


@both_commands
def test_only_own_groups_are_gone_from_a_shared_cluster(command):
    installed = [v1(), v1(name=GADGETS), v1(name="issuers.other.io")]
    for crd in installed:
        crd["metadata"]["uid"] = "1"
    sides(installed, [v1()])
    text = run(*command).stdout
    assert (GADGETS in text, "issuers.other.io" in text) == (True, False)
    assert run(*command, "--crd", "*.io").exit_code == 2
    assert run(*command, "--crd", "issuers.other.io").exit_code == 1


@both_commands
def test_crd_takes_a_glob(shared_type, command):
    assert len(findings(command, "--crd", "gad*")) == 1
    assert len(findings(command, "--crd", "*.example.com")) == 3
    assert run(*command, "--crd", "*.example.org").exit_code == 2


@both_commands
def test_markdown_keeps_users_text_as_text(command):
    name = "<img src=x>|[a](b)`"
    hostile = "`<b>x</b> @team #12 ![i](http://h) **bold** ``"
    sides({name: field()}, {name: field(enum=[hostile])})
    text = run(*command, "--format", "markdown").stdout
    inline = [part for token in MarkdownIt().parse(text) for part in token.children or ()]
    assert {part.type for part in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not any("@team" in part.content for part in inline if part.type == "text")
    assert text.startswith("## crdtrack: failed")


@both_commands
def test_sarif_annotates_each_place_that_is_not_waived(shared_type, command):
    write("w.yaml", f"- {{crd: {GADGETS}, check: '*', rule: '*', path: '*', reason: Meant.}}")
    result = run(*command, "--format", "sarif", "--waivers", "w.yaml")
    (sarif,) = json.loads(result.stdout)["runs"]
    assert result.exit_code == 1
    (rule,) = sarif["tool"]["driver"]["rules"]
    assert rule["id"] == "bound-tightened"
    assert rule["fullDescription"]["text"].startswith("A limit on a number")
    first, _ = sarif["results"]
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "new/crds.yaml"},
        "region": {"startLine": line_with("maxLength", Path("new/crds.yaml").read_text())},
    }


@both_commands
def test_run_that_stops_early_does_not_look_clean(command):
    assert "could not tell" in run(*command, "--format", "markdown").stdout
    (sarif,) = json.loads(run(*command, "--format", "sarif").stdout)["runs"]
    assert sarif["invocations"][0]["executionSuccessful"] is False


@both_commands
def test_waiver_covers_a_cause_or_a_glob_of_paths(shared_type, command):
    write("cause.yaml", f"- {{cause: {findings()[0]['cause']}, reason: Meant.}}")
    glob = "crd: '*', check: compatibility, rule: bound-tightened, path: 'spec.*.url'"
    write("glob.yaml", f"- {{{glob}, reason: Meant.}}")
    for file in ("cause.yaml", "glob.yaml"):
        assert run(*command, "--waivers", file).exit_code == 0
        assert findings(command, "--waivers", file)[0]["waiver"]["reason"] == "Meant."
    sides(with_shared_type(), with_shared_type(maxLength=8))
    assert run(*command, "--waivers", "cause.yaml").exit_code == 1


KEPT = "{crd: a.b.io, check: explain, rule: no-schema, reason: Kept.}"


@pytest.mark.parametrize(
    "before",
    [
        b"",
        b"# Ours.\n",
        b"# Ours.\nwaivers:\n",
        f"waivers:\n    - {KEPT} # Ours.".encode(),
        f"- {KEPT}\r\n".encode(),
        f"waivers: [{KEPT}] # Ours.\n".encode(),
        f"waivers:\n- {KEPT}\n".encode("utf-16"),
        f"\ufeff{KEPT}\n".encode(),
    ],
)
def test_written_waivers_are_added_to_what_the_file_has(shared_type, before):
    write("w.yaml", before)
    writing = (*CHECK, "--write-waivers", "w.yaml", "--reason", "Meant: #1 'é'")
    assert "added 1 waiver to" in run(*writing).stderr
    assert (after := Path("w.yaml").read_bytes()).startswith(before)
    assert run(*writing).exit_code == run(*DIFF, "--waivers", "w.yaml").exit_code == 0
    assert Path("w.yaml").read_bytes() == after


def test_written_waivers_hide_no_later_break(shared_type):
    write("w.json", json.dumps([yaml.safe_load(KEPT)]))
    run(*CHECK, "--write-waivers", "w.json", "--reason", "Meant.")
    assert run(*CHECK, "--write-waivers", "w.yaml", "--reason", "y").exit_code == 0
    assert [w["reason"] for w in json.loads(Path("w.json").read_text())["waivers"]] == [
        "Kept.",
        "Meant.",
    ]
    for old, new in (
        (with_shared_type(), with_shared_type(maxLength=8)),
        (with_shared_type(), with_shared_type(field("integer", minimum=1), maxLength=9)),
        (with_shared_type(login()), with_shared_type(login(maxLength=9), maxLength=9)),
    ):
        sides(old, new)
        assert run(*CHECK, "--waivers", "w.json").exit_code == 1


def test_file_that_cannot_be_read_is_not_written(shared_type):
    write("w.yaml", "waivers: [")
    assert run(*CHECK, "--write-waivers", "w.yaml", "--reason", "Meant.").exit_code == 2
    assert run(*CHECK, "--write-waivers", "other.yaml").exit_code == 2
    assert (Path("w.yaml").read_text(), Path("other.yaml").exists()) == ("waivers: [", False)


def test_a_missing_list_is_named_once_and_as_a_field():
    write("a.yaml", as_yaml(v1(root({"zone": field()}))))
    write("e.yaml", f"{{name: e, crd: {NAME}, field: 'spec.zones[]', exists: true}}")
    text = run("check", "a.yaml", "--expect", "e.yaml").stdout
    assert "spec.zones[] does not exist: spec has no field zones; did you mean zone?" in text
    assert text.count("spec.zones") == 1
