"""The manual against the program."""

import re
import shlex

import click
import pytest
import yaml

from crdtrack.advisories.policy.values import ReasonType
from crdtrack.cli.main import main
from crdtrack.config.fields import Section
from crdtrack.config.settings import Config
from crdtrack.model.history import RegressionKind
from crdtrack.model.messages import EVENT_TYPES
from crdtrack.service import load_config
from crdtrack.sources.streams import stream_sources
from tests.conftest import ROOT

DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]
MANUAL = "\n".join(path.read_text() for path in PAGES)


def sections(kind=Section):
    return [each for child in kind.__subclasses__() for each in (child, *sections(child))]


def commands(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def test_every_config_key_is_documented():
    for import_source in stream_sources().values():
        import_source()
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", MANUAL))))

    assert [key for each in sections() for key in each.model_fields if key not in quoted] == []


@pytest.mark.parametrize(
    ("page", "words"),
    [("shipping", ReasonType), ("verification", RegressionKind), ("api", EVENT_TYPES)],
)
def test_the_words_that_programs_depend_on_are_documented(page, words):
    text = (ROOT / "docs" / "reference" / f"{page}.md").read_text()

    assert [word for word in words if f"`{word}`" not in text] == []


def test_every_config_in_the_manual_loads(tmp_path):
    blocks = re.findall(r"^ *```yaml\n(.*?)^ *```", MANUAL, re.M | re.S)
    configs = [
        block
        for block in blocks
        if all(isinstance(d, dict) and d.keys() <= Config.model_fields.keys() for d in _all(block))
    ]
    assert len(configs) > 5
    for block in configs:
        (tmp_path / "crdtrack.yaml").write_text(block)
        load_config(tmp_path / "crdtrack.yaml")


def _all(block):
    return yaml.load_all(block, yaml.BaseLoader)


def test_every_command_in_the_manual_exists_with_its_options():
    known = dict(commands())
    lines = re.findall(r"(?:^ *(?:\$ )?|`|\$\()crdtrack ([a-z][^`\n)]*)", _code(), re.M)
    wrong = []
    for line in lines:
        words = shlex.split(line.rstrip("\\ "), comments=True)
        path = next((p for p in (tuple(words[:2]), tuple(words[:1])) if p in known), None)
        if path is None:
            names = words[1].split("|") if words[1:] else []
            groups = {p[0] for p in known}
            if words[0] not in groups or any((words[0], n) not in known for n in names):
                wrong.append(line)
            continue
        options = {o for p in known[path].params for o in (*p.opts, *p.secondary_opts)}
        options.add("--help")
        wrong += [
            line for o in re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words)) if o not in options
        ]

    assert len(lines) > 50
    assert wrong == []


def _code():
    """The manual without its prose, which also speaks of crdtrack."""
    fenced = re.findall(r"^ *```(?:sh|console)\n(.*?)^ *```", MANUAL, re.M | re.S)
    unfenced = re.sub(r"^ *```.*?^ *```", "", MANUAL, flags=re.M | re.S)
    return "\n".join([*fenced, *re.findall(r"^    .*|`[^`\n]+`", unfenced, re.M)])


def test_every_command_has_help_since_the_manual_does_not_list_them():
    assert [path for path, command in commands() if not command.help] == []


def test_every_link_leads_somewhere():
    def exists(source, target):
        name, _, anchor = target.partition("#")
        path = source.parent / name if name else source
        if not anchor or not path.exists():
            return path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]

    links = [(p, t) for p in PAGES for t in re.findall(r"\]\(([\w./#-]+)\)", p.read_text())]

    assert [(source.name, target) for source, target in links if not exists(source, target)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [path.name for path in DOCS if str(path.relative_to(ROOT)) not in readme] == []


def test_the_pages_that_the_code_names_exist():
    files = [
        path
        for folder in ("config", "crdtrack", "deploy", "tests")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".yaml", ".toml", ".html")
    ]
    named = {
        name
        for path in files
        for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(errors="replace"))
    }

    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_architecture_names_real_files_and_functions():
    text = (ROOT / "docs" / "architecture.md").read_text()
    named = re.findall(r"`([\w/]+\.py)`(?:: `(\w+)`)?", text)

    assert len(named) > 9
    for file, function in named:
        assert f"def {function}" in (ROOT / "crdtrack" / file).read_text(), file
