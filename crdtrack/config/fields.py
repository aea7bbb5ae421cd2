"""What the config's sections are built from: their base class, value types and secrets."""

import base64
import os
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.network import URL_WITH_LOGIN, hide_secrets
from crdtrack.model.releases import Release
from crdtrack.model.text import did_you_mean

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RANGE_TO_SUNDAY = re.compile(r"\b([1-7]|mon|tue|wed|thu|fri|sat)-(?:0|sun)\b")
_STEP_WITHOUT_END = re.compile(r"(^|,)(\w+)/")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
BUGZILLA_KEY_VARIABLE = "CRDTRACK_BUGZILLA_API_KEY"
_SHORTEST_SIGNING_KEY = 16


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        refuse_unknown_keys(data, cls.model_fields)
        # A key whose entries are all commented out reads as null.
        return {key: value for key, value in data.items() if value is not None}

    def require_one_of(self, *keys: str) -> None:
        if sum(bool(getattr(self, key)) for key in keys) != 1:
            raise needs_one_of(*keys)


def refuse_unknown_keys(given: Iterable[object], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            hint = did_you_mean(str(key), known) or f"; the keys here are {', '.join(known)}"
            raise ValueError(f"unknown key {key!r}{hint}")


def needs_one_of(*keys: str) -> ValueError:
    return ValueError(f"needs exactly one of {', '.join(keys[:-1])} and {keys[-1]}")


def runs_after(line: str, start: datetime) -> Iterator[datetime]:
    """In UTC. Raises ValueError for a line that cron would refuse."""
    fields = _NICKNAMES.get(line.strip().lower(), line).lower().split()
    if len(fields) != 5:
        raise ValueError(
            "needs five fields: minute, hour, day of month, month, day of week; "
            f"or one of {', '.join(_NICKNAMES)}"
        )
    minute, hour, day, month, weekday = fields
    day = day.replace("last", "L")
    # Sunday ends `fri-sun`, and is no part of `mon/2`.
    weekday = _STEP_WITHOUT_END.sub(r"\1\2-6/", _RANGE_TO_SUNDAY.sub(r"\1-7", weekday))
    try:
        for half in (f"{minute} {hour} {day} * {weekday}", f"* * * {month} *"):
            CronSim(half, start)
    except CronSimError as error:
        raise ValueError(f"is not a crontab line: {str(error).lower()}") from None
    try:
        return CronSim(f"{minute} {hour} {day} {month} {weekday}", start.astimezone(UTC))
    except CronSimError:
        return iter(())  # A day that never comes, such as 30 February, is how people say never.


def longest_gap(line: str, start: datetime) -> timedelta | None:
    """The longest time between runs in the next week or so. None if it does not run twice."""
    longest, last = timedelta(), start
    for number, run in enumerate(runs_after(line, start)):
        longest, last = max(longest, run - last), run
        if number and run >= start + timedelta(days=8):
            return longest
    return None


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
    if URL_WITH_LOGIN.match(text):
        raise ValueError("must not hold a login: secrets come from the environment or files")
    text = re.sub("(?<=#values=)[^#]+", lambda file: str(beside_config(Path(file[0]), info)), text)
    if text.startswith(("https://", "http://")):
        return hide_secrets(text)
    prefix, _, path = text.partition(":")
    if prefix in ("oci", "git") and path and "://" not in path:
        # As text, since a Path would tidy what follows the folder, such as a ref.
        start = "" if path.startswith("/") else f"{beside_config(Path(), info)}/"
        return f"{prefix}:{start}{path}"
    path, mark, suffix = text.partition("#")
    first = Path(path.partition("/")[0] or "/")
    return (
        f"{beside_config(Path(path), info)}{mark}{suffix}"
        if os.path.lexists(beside_config(first, info))
        else text
    )


def _objects(text: str, info: ValidationInfo) -> str:
    """A source of objects. A path starts at the config file, even if it does not exist yet."""
    if text.startswith(("cluster:", "git:", "https://", "http://")):
        return _target(text, info)
    return str(beside_config(Path(text), info))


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
ObjectSource = Annotated[str, AfterValidator(_objects)]


def read_secret(variable: str | None, file: Path | None) -> str | None:
    if file is None:
        return os.environ.get(variable or "", "").strip() or None
    try:
        return file.read_text(encoding="utf-8-sig").strip() or None
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{file}: not UTF-8 text") from None


def signing_key(secret: str, origin: str) -> bytes:
    """Decode a Standard Webhooks secret strictly: the library would skip what is not base64."""
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_SIGNING_KEY:
        raise BadInput(
            f"the webhook secret in {origin} is not the base64 of at least "
            f'{_SHORTEST_SIGNING_KEY} bytes; make one with: echo "whsec_$(openssl rand -base64 32)"'
        )
    return key
