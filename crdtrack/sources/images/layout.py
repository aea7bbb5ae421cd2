"""Images in an OCI layout folder."""

from contextlib import suppress
from pathlib import Path

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.text import count, did_you_mean
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.errors import reason
from crdtrack.sources.images.blobs import Chunks, read_within, short
from crdtrack.sources.images.metadata import Descriptor, ImageList, parse_manifest

_CHUNK_BYTES = 64 * 1024


class Layout:
    """The index is read anew each time, so that images added later are seen."""

    def __init__(self, folder: Path, access: RegistryAccess | None = None) -> None:
        self._folder = folder.absolute()
        self._index: tuple[bytes, ImageList] | None = None
        self.name = f"oci:{self._folder}"
        self.architecture = (access or RegistryAccess()).architecture

    def tags(self) -> list[str]:
        return [image.tag for image in self._images() if image.tag]

    def resolve(self, tag: str | None) -> str:
        images = self._images()
        if tag is None:
            digests = {image.digest for image in images}
            if len(digests) != 1:
                raise BadInput(f"it holds {count(len(digests), 'image')}, so name one with :TAG")
            return digests.pop()
        tagged = {image.tag: image.digest for image in images if image.tag}
        if tag not in tagged:
            raise NotFound(f"the layout has no such tag{did_you_mean(tag, tagged)}")
        return tagged[tag]

    def manifest(self, digest: str) -> Chunks:
        missing = NotFound(f"the layout has no manifest {short(digest)}")
        return self._chunks(f"blobs/{digest.replace(':', '/')}", missing)

    def blob(self, digest: str) -> Chunks:
        missing = Unreachable(f"the layout lacks blob {short(digest)}")
        return self._chunks(f"blobs/{digest.replace(':', '/')}", missing)

    def close(self) -> None:
        """Nothing stays open."""

    def _images(self) -> tuple[Descriptor, ...]:
        missing = NotFound("there is no image layout there (no index.json)")
        data = read_within(self._chunks("index.json", missing), limits.TAG_LIST_BYTES) or b""
        # A poll resolves every tag, and parsing is what takes the time.
        if self._index is None or self._index[0] != data:
            self._index = data, _parse_index(data)
        return self._index[1].images

    def _chunks(self, name: str, missing: CrdtrackError) -> Chunks:
        path = self._folder / name
        try:
            if not path.is_file():
                raise missing
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk
        except OSError as error:
            raise Unreachable(f"{name} is unreadable ({reason(error)})") from error


def _parse_index(data: bytes) -> ImageList:
    with suppress(BadInput):
        if isinstance(index := parse_manifest(data), ImageList):
            return index
    # It may be half written, and it condemns no digest.
    raise Unreachable("its index.json is not an image index")
