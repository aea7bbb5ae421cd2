"""How to read a target: reaching a registry, and rendering a chart."""

import os
import re
from pathlib import Path
from typing import NamedTuple

DEFAULT_ARCHITECTURE = "amd64"
LEGACY_AUTH_FILE = ".dockercfg"


class ChartOptions(NamedTuple):
    values: tuple[str, ...] = ()
    """Files, as for helm's `--values`."""
    settings: tuple[str, ...] = ()
    """As for helm's `--set`."""
    kubernetes: str | None = None

    @property
    def suffix(self) -> str:
        """What a target ends with, to carry these values itself."""
        files = (f"#values={file}" for file in self.values)
        return "".join((*files, *(f"#set={setting}" for setting in self.settings)))

    def taken_from(self, target: str) -> tuple[str, "ChartOptions"]:
        """The target without its suffix, and these options followed by those of the suffix."""
        bare, *parts = re.split("#(values|set)=", target)
        given = list(zip(parts[::2], parts[1::2], strict=True))
        return bare, self._replace(
            values=(*self.values, *(text for key, text in given if key == "values")),
            settings=(*self.settings, *(text for key, text in given if key == "set")),
        )


class RegistryAccess(NamedTuple):
    auth_file: Path | None = None
    """A pull secret. If there is one, no other is looked at."""
    ca_file: Path | None = None
    """PEM certificates to trust beside the usual ones."""
    plain_http: bool = False
    """Allow HTTP without TLS to hosts other than loopback."""
    mirrors: tuple[tuple[str, str], ...] = ()
    """Each a prefix of repository names, and what replaces it."""
    architecture: str = DEFAULT_ARCHITECTURE
    """Which image of a manifest list is read."""
    usual_auth_files: tuple[Path, ...] = ()
    """Searched in order when there is no `auth_file`. They need not exist."""
    chart: ChartOptions = ChartOptions()

    @classmethod
    def from_environment(cls) -> "RegistryAccess":
        """No file is opened until a registry asks for a login."""
        return cls(auth_file=_path_in("REGISTRY_AUTH_FILE"), usual_auth_files=_usual_auth_files())


def _usual_auth_files() -> tuple[Path, ...]:
    """Where `podman login` and `docker login` write, in the order that podman reads."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home() raises for a user with none)
    runtime = _path_in("XDG_RUNTIME_DIR")
    return (
        runtime / "containers/auth.json"
        if runtime
        else Path(f"/run/containers/{os.getuid()}/auth.json"),
        (_path_in("XDG_CONFIG_HOME") or home / ".config") / "containers/auth.json",
        (_path_in("DOCKER_CONFIG") or home / ".docker") / "config.json",
        home / LEGACY_AUTH_FILE,
    )


def _path_in(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value) if value else None
