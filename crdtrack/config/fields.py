"""The kinds of value that the config file holds."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from crdtrack.config.schedules import runs_after
from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.releases import Release

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Relative paths start at the config file, so that they mean the same from any folder."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path


def _database(url: str, info: ValidationInfo) -> str:
    scheme, separator, path = url.partition(":///")
    if "://" not in url:
        raise ValueError("must be a URL such as sqlite:///crdtrack.db")
    if not scheme.startswith("sqlite"):
        return url
    if not separator or path in ("", ":memory:"):
        raise ValueError("must name a file, as in sqlite:///crdtrack.db")
    return f"{scheme}:///{beside_config(Path(path), info)}"


def _duration(value: Any) -> timedelta:
    match = re.fullmatch(r"([1-9]\d{0,5}) ?([smhd])", str(value))
    if not match:
        raise ValueError("must be a time such as 90s, 30m, 6h or 2d")
    return timedelta(**{_UNITS[match[2]]: int(match[1])})


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// URL")
    if parts.username or parts.password:
        raise ValueError("must not hold a password: secrets come from the environment or files")
    return url


def _kubernetes(text: str) -> str:
    try:
        return str(KubernetesVersion.parse(text))
    except BadInput as error:
        raise ValueError(str(error)) from None


def _release_line(text: str) -> str:
    if release := Release.of("", text):
        return release.line
    raise ValueError(f"{text!r} is not a release such as 4.3")


def _release_name(text: str) -> str:
    """As `4.3` or `openshift/4.3`, however it was spelt."""
    product, _, line = text.rpartition("/")
    if release := Release.of(product, line):
        return str(release).removeprefix("/")
    raise ValueError(f"{text!r} is not a release such as 4.3 or openshift/4.3")


def _target(text: str, info: ValidationInfo) -> str:
    """A path, alone or after `oci:` or `git:`, starts at the config file. The rest stays."""
    prefix, _, path = text.partition(":")
    if prefix in ("oci", "git") and path and "://" not in path:
        # As text, since a Path would tidy what follows the folder, such as a ref.
        start = "" if path.startswith("/") else f"{beside_config(Path(), info)}/"
        return f"{prefix}:{start}{path}"
    first = Path(re.split("[/#]", text)[0] or "/")
    return (
        str(beside_config(Path(text), info))
        if os.path.lexists(beside_config(first, info))
        else text
    )


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,127}", text):
        raise ValueError("must be at most 128 letters, digits, dots, dashes and underscores")
    return text


def _schedule(line: str) -> str:
    runs_after(line, datetime.now(UTC))
    return line


DatabaseUrl = Annotated[str, AfterValidator(_database)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
Kubernetes = Annotated[str, AfterValidator(_kubernetes)]
LocalPath = Annotated[Path, AfterValidator(beside_config)]
Name = Annotated[str, AfterValidator(_name)]
ReleaseLine = Annotated[str, AfterValidator(_release_line)]
ReleaseName = Annotated[str, AfterValidator(_release_name)]
Schedule = Annotated[str, AfterValidator(_schedule)]
Target = Annotated[str, AfterValidator(_target)]
