"""How much a source may hand over. docs/reference/targets.md states the same figures."""

from collections.abc import Iterable

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import MAX_VALUES, count_values
from crdtrack.schema.reader import may_hold_crd

MIB = 1024 * 1024

FILE_BYTES = 64 * MIB
TOTAL_BYTES = 256 * MIB
FILES = 50_000
TOTAL_VALUES = 8_000_000

LAYERS = 128
LAYER_BYTES = 2048 * MIB
UNPACKED_BYTES = 8192 * MIB
ENTRY_BYTES = 2048 * MIB
"""Of any file in a tar stream, since even to skip one takes seconds for each GiB."""
TAR_ENTRIES = 1_000_000
DOCUMENT_BYTES = 4 * MIB

TAG_PAGES = 2000
TAG_LIST_BYTES = 64 * MIB


def in_words(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size} bytes"


def file_too_large(limit: int | None = None) -> str:
    return f"it is larger than the limit of {in_words(limit or FILE_BYTES)}"


def require_few_values(files: Iterable[ManifestFile]) -> None:
    """Parsed CRDs stay in memory, so all the files that may hold one share a limit."""
    held = {file.data for file in files}
    if sum(map(len, held)) <= TOTAL_VALUES:
        return
    counts = (count_values(data.decode("latin-1")) for data in held if may_hold_crd(data))
    # A file that is past its own limit is reported by itself, and is never parsed.
    if sum(count for count in counts if count <= MAX_VALUES) > TOTAL_VALUES:
        raise BadInput(f"its CRDs hold more than the limit of {TOTAL_VALUES:,} values")


class Budget:
    """Counts what one folder, archive or image makes us hold in memory."""

    def __init__(self) -> None:
        self._files = 0
        self._bytes = 0

    def spend(self, size: int, files: int = 1) -> None:
        self._files += files
        self._bytes += size
        if self._files > FILES:
            raise BadInput(f"it holds more than the limit of {FILES} manifest files")
        if self._bytes > TOTAL_BYTES:
            raise BadInput(f"its manifests exceed the limit of {in_words(TOTAL_BYTES)}")
