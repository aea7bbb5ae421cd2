"""How much a source may hand over. docs/sources.md states the same figures."""

from crdtrack.model.errors import BadInput

MIB = 1024 * 1024

FILE_BYTES = 64 * MIB
TOTAL_BYTES = 256 * MIB
FILES = 50_000

LAYERS = 128
LAYER_BYTES = 2048 * MIB
UNPACKED_BYTES = 8192 * MIB
TAR_ENTRIES = 1_000_000
DOCUMENT_BYTES = 4 * MIB

TAG_PAGES = 2000
TAG_LIST_BYTES = 64 * MIB


def in_words(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size} bytes"


def file_too_large() -> str:
    return f"it is larger than the limit of {in_words(FILE_BYTES)}"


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
