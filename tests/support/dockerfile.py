"""Replaying the Dockerfile's own steps in a folder, for want of a container engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.conftest import ORIGINAL_ENVIRONMENT, ROOT

_OWN_PATHS = re.compile(r"(?<![\w/.])(?=/(?:src|opt|data|etc/crdtrack)\b)")
# No passwd entry, as on OpenShift. Only root can become another user.
STRANGER = {"user": 1000650000, "group": 0, "extra_groups": []} if os.geteuid() == 0 else {}


def instructions():
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [tuple(line.split(maxsplit=1)) for line in lines if line and line[0] != "#"]


def setting(name):
    return dict(instructions())[name]


def run(*command, env=ORIGINAL_ENVIRONMENT, **options):
    """By default with the user's own pip settings, which name the package index."""
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass
class Image:
    root: Path
    env: dict = field(default_factory=lambda: {"PATH": os.defpath})
    packages: list = field(default_factory=list)
    """What apt would install. This machine's own stand in for them."""

    def inside(self, text):
        return _OWN_PATHS.sub(str(self.root), text)


def build_image(folder):
    """All stages share one root, since a venv cannot move. Only what is copied is kept."""
    context, image = _context(folder / "context"), Image(folder / "root")
    (folder / "bin").mkdir()
    (folder / "bin" / "python").symlink_to(_python())
    env = ORIGINAL_ENVIRONMENT | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    stages = {}
    for verb, text in instructions():
        words = shlex.split(image.inside(text))
        if verb == "FROM":
            if stages:
                image.root.rename(list(stages.values())[-1])
            stages[words[-1]] = folder / f"stage-{len(stages)}"
            image.root.mkdir()
        elif verb == "COPY" and words[0].startswith("--from="):
            source = stages[words[0].removeprefix("--from=")] / text.split()[1].lstrip("/")
            source.rename(_with_parents(words[2]))
        elif verb == "COPY":
            shutil.copytree(context / words[0], words[1])
        elif verb == "RUN" and words[0] == "apt-get":
            install = re.search(r"apt-get install ([^&]*)", text)[1]
            image.packages += [word for word in install.split() if word[0] != "-"]
        elif verb == "RUN":
            run("sh", "-c", image.inside(text), env=env, umask=0o022)
        elif verb == "ENV":
            image.env |= dict(w.replace("$PATH", image.env["PATH"]).split("=") for w in words)
        else:
            assert verb in ("USER", "WORKDIR", "VOLUME", "EXPOSE", "ENTRYPOINT", "CMD"), verb
    return image


def default_command():
    return json.loads(setting("CMD"))


def _with_parents(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def _context(folder):
    """What .dockerignore lets through. It ignores everything, and then names exceptions."""
    first, *patterns = (ROOT / ".dockerignore").read_text().split()
    assert first == "*"
    ignore = shutil.ignore_patterns(*(p.removeprefix("**/") for p in patterns if p[0] != "!"))
    folder.mkdir()
    for name in (pattern[1:] for pattern in patterns if pattern[0] == "!"):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def _python():
    """Ours, unless it is in a home folder that the stranger may not enter."""
    ours = Path(sys.executable).resolve()
    is_open = all(folder.stat().st_mode & 0o001 for folder in ours.parents)
    return ours if is_open or not STRANGER else Path("/usr/bin/python3").resolve()
