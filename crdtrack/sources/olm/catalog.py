"""The chosen packages of a file-based catalog: their channels, heads and bundles."""

import base64
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.text import count, did_you_mean
from crdtrack.schema.documents import value_at
from crdtrack.sources import limits
from crdtrack.sources.common import quoted, text_at
from crdtrack.sources.olm import names
from crdtrack.sources.olm.names import PACKAGE_SCHEMA

SCHEMAS = (PACKAGE_SCHEMA, "olm.channel", "olm.bundle")


class Package(NamedTuple):
    package: str
    default_channel: str | None


class Channel(NamedTuple):
    package: str
    name: str
    bundles: tuple[str, ...]
    superseded: frozenset[str]


class ListedBundle(NamedTuple):
    """A bundle, as the catalog lists it."""

    package: str
    name: str
    version: str
    image: str | None = None
    objects: tuple[bytes, ...] = ()
    problem: str | None = None


Record = Package | Channel | ListedBundle


class PackageFilter:
    """Keeps what matters of the chosen packages' documents; with none chosen, of all."""

    def __init__(self, packages: Collection[str]) -> None:
        self.packages = packages
        self.size = 0
        self._objects: dict[bytes, bytes] = {}

    @property
    def is_full(self) -> bool:
        return self.size > limits.TOTAL_BYTES

    def keep(self, documents: Iterable[Any]) -> list[Record]:
        kept = []
        for document in documents:
            schema = text_at(document, "schema")
            package = text_at(document, "name" if schema == PACKAGE_SCHEMA else "package")
            if schema in SCHEMAS and package and (not self.packages or package in self.packages):
                kept.append(self._record(document, names.checked(package, "a package's name")))
                self._spend(sum(map(len, _texts(kept[-1]))) + 256)
        return kept

    def _record(self, document: dict[str, Any], package: str) -> Record:
        if document["schema"] == PACKAGE_SCHEMA:
            return Package(package, text_at(document, "defaultChannel"))
        name = text_at(document, "name") or ""
        if document["schema"] == "olm.channel":
            return _channel(package, name, _items(document, "entries"))
        entry = ListedBundle(package, name, names.guessed_version(name), text_at(document, "image"))
        values = defaultdict(list)
        for each in _items(document, "properties"):
            values[text_at(each, "type")].append(value_at(each, "value"))
        try:
            entry = entry._replace(version=_version(values[PACKAGE_SCHEMA]) or entry.version)
            objects = _decoded(values["olm.bundle.object"])
        except BadInput as error:
            return entry._replace(problem=str(error))
        return entry._replace(objects=tuple(map(self._shared, objects)))

    def _shared(self, data: bytes) -> bytes:
        """Keep one copy of equal objects: most versions of an operator repeat most CRDs."""
        if data not in self._objects:
            self._spend(len(data))
        return self._objects.setdefault(data, data)

    def _spend(self, size: int) -> None:
        self.size += size
        if self.is_full:
            raise BadInput(
                f"the packages to read exceed the limit of {limits.in_words(limits.TOTAL_BYTES)}; "
                "choose fewer, as in CATALOG#PACKAGE"
            )


@dataclass
class _Contents:
    """All that the catalog lists of one package."""

    default_channel: str | None = None
    channels: dict[str, Channel] = field(default_factory=dict)
    entries: dict[str, ListedBundle] = field(default_factory=dict)

    def entry(self, package: str, name: str) -> ListedBundle:
        problem = f"a channel lists {quoted(name)}, but the catalog does not hold it"
        return self.entries.get(name) or ListedBundle(
            package, name, names.guessed_version(name), problem=problem
        )


class Catalog:
    def __init__(self, records: Iterable[Record]) -> None:
        self._by_package: dict[str, _Contents] = {}
        for record in records:
            contents = self._by_package.setdefault(record.package, _Contents())
            if isinstance(record, Package):
                contents.default_channel = record.default_channel
            elif isinstance(record, Channel):
                if contents.channels.setdefault(record.name, record) != record:
                    raise BadInput(f"{record.package} has two channels named {quoted(record.name)}")
            elif contents.entries.setdefault(record.name, record) != record:
                problem = f"the catalog holds two bundles named {quoted(record.name)}"
                contents.entries[record.name] = record._replace(objects=(), problem=problem)

    @property
    def packages(self) -> list[str]:
        return sorted(self._by_package)

    def versions(self, package: str, channels: Sequence[str] = ()) -> Mapping[str, ListedBundle]:
        """The bundles of these channels; with none chosen, all."""
        contents = self._contents(package)
        chosen = [self._channel(package, name) for name in channels or contents.channels]
        listed = {name for channel in chosen for name in channel.bundles}
        found: dict[str, ListedBundle] = {}
        for name in sorted(listed if channels else listed | contents.entries.keys()):
            entry = contents.entry(package, name)
            if (first := found.setdefault(entry.version, entry)) is not entry:
                problem = f"{quoted(first.name)} and {quoted(name)} have the same version"
                found[entry.version] = ListedBundle(package, name, entry.version, problem=problem)
        return found

    def bundle(self, package: str, version: str) -> ListedBundle:
        versions = self.versions(package)
        if version not in versions:
            raise NotFound(f"{package} has no version {version}{did_you_mean(version, versions)}")
        return versions[version]

    def heads(self, packages: Sequence[str], channels: Sequence[str]) -> list[ListedBundle]:
        """Of each package's default channel, or else of those among `channels` that it has."""
        if not channels:
            return [self.head(package) for package in packages]
        pairs = [(p, c) for p in packages for c in channels if c in self._contents(p).channels]
        # A name that matches nothing is a mistake, and asking for its head says which.
        pairs += [(p, channels[0]) for p in packages if p not in dict(pairs)]
        pairs += [(packages[0], c) for c in channels if all(c != used for _, used in pairs)]
        return [self.head(package, channel) for package, channel in pairs]

    def head(self, package: str, channel_name: str | None = None) -> ListedBundle:
        """The one bundle of the channel that no other replaces or skips."""
        contents = self._contents(package)
        name = channel_name or contents.default_channel
        if name is None and len(contents.channels) != 1:
            raise BadInput(f"{package} has no default channel")
        channel = self._channel(package, name or next(iter(contents.channels)))
        heads = sorted(set(channel.bundles) - channel.superseded)
        if len(heads) != 1:
            raise BadInput(
                f"channel {quoted(channel.name)} of {package} has {count(len(heads), 'head')}"
                + (f": {quoted(', '.join(heads))}" if heads else "")
            )
        return self.versions(package)[contents.entry(package, heads[0]).version]

    def _contents(self, package: str) -> _Contents:
        if package not in self._by_package:
            raise NotFound(f"it has no package {package}")
        return self._by_package[package]

    def _channel(self, package: str, name: str) -> Channel:
        channels = self._contents(package).channels
        if name not in channels:
            known = f", only {quoted(', '.join(sorted(channels)))}" if channels else ""
            raise NotFound(f"{package} has no channel {quoted(name)}{known}")
        return channels[name]


def _items(document: object, key: str) -> list[Any]:
    items = value_at(document, key)
    return items if isinstance(items, list) else []


def _texts(record: Record) -> Iterable[str]:
    if isinstance(record, Channel):
        return (record.name, *record.bundles, *record.superseded)
    if isinstance(record, ListedBundle):
        return (record.name, record.image or "")
    return (record.default_channel or "",)


def _channel(package: str, name: str, entries: list[Any]) -> Channel:
    older = [old for each in entries for old in (text_at(each, "replaces"), *_items(each, "skips"))]
    bundles = tuple(text_at(each, "name") or "" for each in entries)
    return Channel(package, name, bundles, frozenset(old for old in older if isinstance(old, str)))


def _version(properties: list[Any]) -> str | None:
    if not properties:
        return None
    version = names.checked(value_at(properties[0], "version"), "its version")
    return names.with_release(version, value_at(properties[0], "release"))


def _decoded(properties: list[Any]) -> list[bytes]:
    """The bundle's inline objects. Empty if any refers to a file, which is an obsolete form."""
    encoded = [text_at(each, "data") or "" for each in properties]
    if not all(encoded):
        return []
    try:
        return [base64.b64decode("".join(text.split()), validate=True) for text in encoded]
    except ValueError as error:
        raise BadInput("one of its olm.bundle.object properties is not base64") from error
