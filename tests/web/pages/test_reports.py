"""The data behind the pages, through the API."""

import re

import pytest

from crdtrack.dashboards import operators, releases
from crdtrack.schema.edits import ABSENT, edits_between
from tests.support.crds import field, root, v1
from tests.support.world import GADGETS, QE, bad, ci, good, nightly, stream
from tests.web.pages.browsing import Browser
from tests.web.pages.scene import ADVISORY, crd

NIGHTLY = "4.3.0-0.nightly"
RELEASE = "/releases/openshift/4.3"


@pytest.fixture
def get(scene):
    def ask(path, **query):
        reply = scene.qe.client.get(f"/api/v1{path}", query_string=query)
        assert reply.status_code == 200, reply.text
        return reply.json

    return ask


def test_the_grid_shows_where_each_regression_starts(get):
    view = get(RELEASE)
    grid = view["grids"][0]
    signs = {"pass": ".", "regression": "x", "fail": "!", "error": "?", "absent": " "}
    rows = {
        operator: "".join(">" if cell["starts"] else signs[cell["state"]] for cell in cells)
        for operator, cells in grid["cells"].items()
    }

    assert [build["name"] for build in grid["builds"]] == [nightly(day) for day in range(1, 6)]
    assert rows == {
        "widget": "..>xx",
        "gadget": ".>...",
        "gizmo": "...>x",
        "sprocket": ".>xxx",
        "dial": "!!!!!",
        "lever": "..>..",
        "valve": " >>xx",
        "piston": ".....",
    }
    assert view["operators"][:4] == ["gizmo", "sprocket", "valve", "widget"]
    assert grid["trend"][0]["failures"] == 1
    assert grid["trend"][-1]["failures"] == len(view["failures"]) == 7


def test_what_was_not_judged_never_shows_as_passing(world):
    world.arrives(nightly(1), good())
    world.publish(nightly(2), files={})
    world.publish(nightly(3), files={"cut.yaml": b"kind: CustomResourceDefinition\nspec: ["})
    world.sync()
    browser = Browser(world)

    (grid,) = browser.client.get(f"/api/v1{RELEASE}").json["grids"]
    states = [cell["state"] for cell in grid["cells"]["widget"]]

    assert states == ["pass", "regression", "unscanned"]
    assert {browser.open(f"/builds/{build['id']}").status for build in grid["builds"]} == {200}


def test_one_stream_pages_back_through_its_builds(get, monkeypatch):
    monkeypatch.setattr(releases, "COLUMNS", 3)
    monkeypatch.setattr(releases, "FEWEST_COLUMNS_OF_A_STREAM", 3)
    monkeypatch.setattr(operators, "BUILDS_OF_ONE_STREAM", 3)

    def both_pages(path):
        first = get(path, stream=NIGHTLY)
        second = get(path, stream=NIGHTLY, after=first["next"])
        assert second["next"] is None
        return first, second

    columns = [b["name"] for page in both_pages(RELEASE)[::-1] for b in page["grids"][0]["builds"]]
    versions = [v["version"] for page in both_pages("/operators/dial") for v in page["versions"]]

    assert columns == versions[::-1] == [nightly(day) for day in range(1, 6)]


def test_the_overview_counts_what_needs_attention(get):
    newer, older = get("/overview")["releases"]

    assert [newer[key] for key in ("open_failures", "regressions", "without_bug")] == [7, 6, 5]
    assert newer["newest_regressions"][0]["first_bad"] in (nightly(4), ci(4))
    assert [(a["name"], a["readiness"]) for a in newer["advisories"]] == [(ADVISORY, "blocked")]
    assert [stream["newest_build"] for stream in newer["streams"]] == [nightly(5), ci(4)]
    assert (older["release"], older["regressions"], older["open_failures"]) == ("4.2", 0, 2)


def test_a_timeline_tells_a_change_of_kubernetes_from_one_of_the_crd(scene, get):
    def story(operator):
        return get(f"/failures/{scene.world.failure(crd(operator)).id}/timeline")

    sprocket, gadget = story("sprocket"), story("gadget")
    runs = [(r["outcome"], r["last"]["name"], r["changed"]) for r in sprocket["streams"][0]["runs"]]
    (upgrade,), (edited,) = sprocket["diffs"], gadget["diffs"]

    assert runs == [("pass", nightly(1), []), ("fail", nightly(5), ["kubernetes"])]
    assert (upgrade["good_kubernetes"], upgrade["edits"]) == ("1.16.0-beta.2", [])
    assert edited["edits"] == [
        {
            "field": "spec.versions[v1].schema.openAPIV3Schema.description",
            "before": "A sample.",
            "after": None,
        }
    ]
    assert [(each["release"], each["state"]) for each in gadget["elsewhere"]] == [("4.2", "open")]


def test_a_break_is_shown_as_a_diff_from_the_against_build(world):
    world.publish("4.2.0", v1(root({"size": field()})))
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    world.arrives(nightly(1), v1(root({"size": field(description="Short.", maxLength=5)})))

    page = Browser(world).open(f"/failures/{world.failure(check='compatibility').id}")

    assert re.search(r"2 changes to .*size\.maxLength 5 .*size\.description Some field", page.text)


@pytest.mark.parametrize(
    ("old", "new", "edits"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ({"a": 1}, {"a": True}, [("a", 1, True)]),
        ({"a": None}, {}, [("a", None, ABSENT)]),
        ({"a": ["x"]}, {"a": ["x", "y"]}, [("a", ["x"], ["x", "y"])]),
        (
            {"a": [{"name": "v1"}]},
            {"a": [{"name": "v0"}, {"name": "v1"}]},
            [("a[v0]", ABSENT, {"name": "v0"})],
        ),
    ],
)
def test_edits_are_found_by_field(old, new, edits):
    assert [(e.field, e.before, e.after) for e in edits_between(old, new)] == edits


def test_operators_are_listed_by_name_with_results_by_version(get):
    first = get("/operators", release="4.3", limit=2)
    rest = get("/operators", release="4.3", after=first["next"])
    versions = get("/operators/widget", stream=NIGHTLY)["versions"]

    listed = {o["name"]: (o["open_failures"], o["regressions"]) for o in first["operators"]}
    assert listed == {"dial": (1, 0), "gadget": (0, 0)}
    assert [each["name"] for each in rest["operators"]][:2] == ["gizmo", "lever"]
    assert [v["checks"]["explain"]["outcome"] for v in versions] == ["fail"] * 3 + ["pass"] * 2


def test_a_build_says_what_changed_since_the_one_before(scene, get):
    (build,) = get("/builds", name=nightly(3))["builds"]
    view = get(f"/builds/{build['id']}")
    crds = {each["operator"]: each for each in view["crds"]}
    explain = crds["widget"]["checks"]["explain"]

    assert (view["previous"]["name"], view["following"]["name"]) == (nightly(2), nightly(4))
    assert [crds[name]["change"] for name in ("widget", "valve", "dial")] == [
        "changed",
        "removed",
        None,
    ]
    assert (explain["before"], explain["outcome"]) == ("pass", "fail")
    assert explain["failure"] == scene.world.failure().id


@pytest.mark.parametrize(
    ("text", "kind", "names"),
    [
        ("WIDG", "crds", [crd("widget")]),
        ("pist", "operators", ["piston"]),
        ("11-04", "builds", [ci(4), nightly(4)]),
        ("2020:", "advisories", [ADVISORY]),
        ("%", "crds", []),
        ("w_dget", "crds", []),
    ],
)
def test_search_finds_parts_of_names(get, text, kind, names):
    found = get("/search", q=text)[kind]

    assert sorted(each["name"] if isinstance(each, dict) else each for each in found) == names


def test_an_operator_that_left_the_builds_keeps_the_page_that_its_failures_link_to(
    world, monkeypatch
):
    monkeypatch.setattr(operators, "BUILDS_OF_EACH_STREAM", 1)
    world.configure(owners={GADGETS: "gadget"})
    world.arrives(nightly(1), good(), bad(name=GADGETS))
    world.arrives(nightly(2), good())

    view = operators.show_operator(world.service, QE, "gadget")

    assert (view.versions, world.failure(GADGETS).state) == ([], "gone")
    assert [each.check for each in view.failures] == ["presence"]
