"""The manual against the program."""

import re

import pytest

from crdtrack.config import settings
from crdtrack.model.advisories import ReasonType
from crdtrack.model.history import RegressionKind
from crdtrack.web.app import create_app
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SECTIONS = [each for name, each in vars(settings).items() if name.endswith("Config")]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("configuration", [key for section in SECTIONS for key in section.model_fields]),
        ("errata", list(ReasonType)),
        ("failures", list(RegressionKind)),
    ],
)
def test_every_key_and_reason_is_documented(name, words):
    assert [word for word in words if f"`{word}`" not in page(name)] == []


def test_the_documented_routes_are_the_real_ones(world):
    paths = create_app(world.service).api_doc["paths"]
    real = {(verb.upper(), path.removeprefix("/api/v1")) for path in paths for verb in paths[path]}

    assert set(re.findall(r"`(GET|POST|DELETE) (\S+)`", page("api"))) == real


def test_every_link_leads_somewhere():
    def exists(source, target):
        name, _, anchor = target.partition("#")
        path = source.parent / name if name else source
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if path.exists() else None
        slugs = [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings or ()]
        return headings is not None and anchor in ("", *slugs)

    links = [(p, t) for p in PAGES for t in re.findall(r"\]\(([\w./#-]+)\)", p.read_text())]

    assert [(source.name, target) for source, target in links if not exists(source, target)] == []


def test_the_readme_lists_every_page():
    assert [
        path.name for path in PAGES[1:] if f"docs/{path.name}" not in PAGES[0].read_text()
    ] == []
