"""The JSON documents of an image, Docker's and OCI's alike. Nothing in them is taken on trust."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.schema.documents import value_at
from crdtrack.sources import limits
from crdtrack.sources.access import DEFAULT_ARCHITECTURE
from crdtrack.sources.common import json_object, text_at
from crdtrack.sources.images.names import is_digest, is_tag

MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
TAG_ANNOTATION = "org.opencontainers.image.ref.name"
RELEASE_LABEL = "io.openshift.release"

_GO_NAMES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Descriptor:
    digest: str
    size: int
    platform: tuple[str | None, str | None] = (None, None)
    tag: str | None = None


@dataclass(frozen=True)
class Image:
    config: Descriptor
    layers: tuple[Descriptor, ...]
    """From the bottom up."""


@dataclass(frozen=True)
class ImageList:
    images: tuple[Descriptor, ...]

    def choose(self, architecture: str = DEFAULT_ARCHITECTURE) -> Descriptor:
        """The architecture's Linux image, or else the only one. Attestations are `unknown`."""
        wanted = _go_name(architecture)
        images = [image for image in self.images if image.platform != ("unknown", "unknown")]
        offered = {
            _go_name(image.platform[1] or ""): image
            for image in reversed(images)
            if image.platform[0] == "linux"
        }
        if wanted in offered:
            return offered[wanted]
        if len(images) == 1:
            return images[0]
        others = ", ".join(sorted(filter(is_tag, offered))[:8])
        raise BadInput(
            f"its manifest list has no linux/{wanted} image" + (others and f", only {others}")
        )


@dataclass(frozen=True)
class Config:
    created: datetime | None
    labels: dict[str, str]


def parse_manifest(data: bytes) -> Image | ImageList:
    """By shape, because OCI documents need not state their media type."""
    document = _object(data, "manifest")
    if document.get("schemaVersion") == 1:
        raise BadInput("its manifest has Docker's obsolete schema 1")
    if "manifests" in document:
        return ImageList(_descriptors(document["manifests"]))
    layers = _descriptors(document.get("layers"))
    if len(layers) > limits.LAYERS:
        raise BadInput(f"it has more than the limit of {limits.LAYERS} layers")
    return Image(_descriptor(document.get("config")), layers)


def parse_config(data: bytes) -> Config:
    document = _object(data, "config")
    return Config(
        created=_time(text_at(document, "created")),
        labels=_labels(value_at(document, "config", "Labels")),
    )


def _labels(found: object) -> dict[str, str]:
    pairs = found.items() if isinstance(found, dict) else ()
    return {key: value for key, value in pairs if isinstance(value, str)}


def _go_name(architecture: str) -> str:
    """Manifest lists use Go's names; `uname` and release tags use others."""
    name = architecture.lower().removeprefix("linux/")
    return _GO_NAMES.get(name, name)


def _object(data: bytes, name: str) -> dict[str, Any]:
    document = json_object(data)
    if document is None:
        raise BadInput(f"its {name} is not a JSON object")
    return document


def _descriptors(items: object) -> tuple[Descriptor, ...]:
    if not isinstance(items, list | None):
        raise BadInput("its manifest is malformed")
    return tuple(_descriptor(item) for item in items or ())


def _descriptor(item: object) -> Descriptor:
    # A digest becomes part of a URL or a path, so it must be nothing but a digest.
    digest, size = text_at(item, "digest") or "", value_at(item, "size")
    if not is_digest(digest) or not isinstance(size, int) or size < 0:
        raise BadInput("its manifest has an entry without a valid digest and size")
    platform = text_at(item, "platform", "os"), text_at(item, "platform", "architecture")
    return Descriptor(digest, size, platform, text_at(item, "annotations", TAG_ANNOTATION))


def _time(text: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(text or "")
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return time if time.year > 1 else None  # Go writes the year 1 for "never".
