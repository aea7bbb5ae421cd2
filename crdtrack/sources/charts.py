"""Helm charts, rendered by the `helm` command with no cluster and no network."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crdtrack.model.errors import BadInput, CrdtrackError, Unreachable
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.schema.eras import NEWEST
from crdtrack.schema.reader import may_hold_crd, read_documents
from crdtrack.sources import limits
from crdtrack.sources.access import ChartOptions
from crdtrack.sources.common import reading, reason
from crdtrack.sources.files import read_file
from crdtrack.sources.programs import run_program
from crdtrack.sources.tars import clean_path

TIMEOUT_SECONDS = 120
_INSTALL = "install helm 3.16 or later, and put it on PATH"
_FOLDERS = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME")
_SOURCE = re.compile(rb"^---\n# Source: [^/\n]*/(.*)\n", re.MULTILINE)
_CONDITION = re.compile(rb"\{\{-?\s*if\s[^}]*")
_VALUE = re.compile(rb"\.Values\.([\w.]+)")
_ABOUT_CRDS = re.compile(r"crd|customresource", re.IGNORECASE)
_NEGATIVE = re.compile(r"skip|disable|exclude|omit", re.IGNORECASE)
_MOST_SWITCHES = 5


def render(
    chart: Path, sources: Sequence[ManifestFile], prefix: str, options: ChartOptions
) -> Manifests:
    """A file for each template. `sources` are the chart's YAML files, named below `prefix`."""
    documents: dict[str, list[bytes]] = {}
    _, *parts = _SOURCE.split(_helm_template(chart, options))
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        documents.setdefault(prefix + name.decode(errors="replace"), []).append(text)
    files = tuple(
        ManifestFile(path, b"---\n".join(texts), is_rendered=True)
        for path, texts in sorted(documents.items())
    )
    if not any(may_hold_crd(file.data) for file in files):
        raise BadInput(f"the chart yields no CRD{_advice(sources, prefix)}")
    return Manifests(files)


def render_files(files: Sequence[ManifestFile], prefix: str, options: ChartOptions) -> Manifests:
    """For a chart that is not on disk. `files` are all of its files."""
    with TemporaryDirectory(prefix="crdtrack-") as folder:
        for file in files:
            if file.problem:
                raise BadInput(f"{file.path}: {file.problem}")
            copy = Path(folder, clean_path(file.path.removeprefix(prefix)))
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.data)
            except OSError as error:
                raise Unreachable(f"{file.path} cannot be saved ({reason(error)})") from error
        return render(Path(folder), files, prefix, options)


def _helm_template(chart: Path, options: ChartOptions) -> bytes:
    """What is wrong with this machine is `Unreachable`, so that a stream tries the build again."""
    helm = shutil.which("helm")
    if helm is None:
        raise Unreachable(f"it is a Helm chart: {_INSTALL}")
    with TemporaryDirectory(prefix="crdtrack-") as folder:
        home = Path(folder)
        command = [
            *(helm, "template", "release", str(chart.absolute()), "--include-crds", "--skip-tests"),
            # A schema of values can refer to URLs, which helm would fetch.
            "--skip-schema-validation",
            f"--kube-version={options.kubernetes or NEWEST}",
            *(f"--values={copy}" for copy in _copies(options.values, home)),
            *(f"--set={setting}" for setting in options.settings),
        ]
        # Without the user's variables and folders, helm finds no kubeconfig, plugin or login.
        own = {name: str(home / name) for name in _FOLDERS} | {"KUBECONFIG": os.devnull}
        kept = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        with (home / "output").open("w+b") as output:
            done = run_program("helm", command, kept | own, TIMEOUT_SECONDS, output=output)
            if done.returncode:
                raise _complaint(done.stderr.decode(errors="replace"))
            limits.Budget().spend(output.tell())
            output.seek(0)
            return output.read()


def _copies(values: Sequence[str], folder: Path) -> Iterator[Path]:
    """helm would fetch a name that is a URL, and split one at its commas."""
    for number, name in enumerate(values):
        try:
            with reading(name):
                (file,) = read_file(Path(name)).files
            read_documents(file.data, name)
        except CrdtrackError as error:
            raise Unreachable(f"values: {error}") from error
        copy = folder / f"values-{number}.yaml"
        copy.write_bytes(file.data)
        yield copy


def _complaint(stderr: str) -> CrdtrackError:
    if "unknown flag" in stderr:
        return Unreachable(f"this helm is too old: {_INSTALL}")
    error = (stderr.partition("Error: ")[2] or stderr).partition("Use --debug")[0]
    return BadInput(f"helm says: {' '.join(error.split())[:400]}")


def _advice(sources: Sequence[ManifestFile], prefix: str) -> str:
    """Names the values that a CRD's template asks about, or whose own names speak of CRDs."""
    asked = {
        name.decode()
        for file in sources
        if may_hold_crd(file.data)
        for condition in _CONDITION.findall(file.data.partition(b"CustomResourceDefinition")[0])
        for name in _VALUE.findall(condition)
    }
    defaults = dict(_flags(_default_values(sources, prefix)))
    names = [*sorted(asked - defaults.keys()), *defaults]
    likely = [name for name in names if name in asked or _ABOUT_CRDS.search(name)]
    wanted = {name: not _NEGATIVE.search(name) for name in likely}
    # If all are on by default, the user's own values have turned one off.
    off = [name for name in likely if defaults.get(name, False) != wanted[name]] or likely
    if not off:
        return ", and none of its values looks like a switch for them"
    settings = [f"{name}={str(wanted[name]).lower()}" for name in sorted(off)[:_MOST_SWITCHES]]
    ways = f"with --set, in a git stream's `set`, or as TARGET#set={settings[0]}"
    return f"; its switch may be {' or '.join(settings)}: give it {ways}"


def _default_values(sources: Sequence[ManifestFile], prefix: str) -> Any:
    for file in sources:
        if file.path == f"{prefix}values.yaml":
            with suppress(BadInput):
                return next((each.value for each in read_documents(file.data, file.path)), None)
    return None


def _flags(values: Any, above: str = "") -> Iterator[tuple[str, bool]]:
    for key, value in values.items() if isinstance(values, Mapping) else ():
        if isinstance(value, bool):
            yield f"{above}{key}", value
        else:
            yield from _flags(value, f"{above}{key}.")
