"""Advisory names, as people type and paste them."""

import re
import unicodedata
from urllib.parse import unquote

from crdtrack.model.errors import BadInput
from crdtrack.model.text import printable

_ERRATUM = re.compile(
    r"(?:https?://\S+/)?(RH[BES]A)[-_: ]*(\d{4})[-_:/ ]+(\d{1,9})(?:-\d{1,3})?"
    r"(?:\.html|/)?(?:[?#]\S*)?",
    re.ASCII | re.IGNORECASE,
)
_OTHER = re.compile(r"\w([\w.:+ -]{0,126}\w)?")
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")


def advisory_name(text: str) -> str:
    """The spelling to show: that of the Errata Tool, without the revision."""
    name = _tidy(text)
    if match := _ERRATUM.fullmatch(name):
        return f"{match[1].upper()}-{match[2]}:{match[3]}"
    # A number would be taken for an id.
    if name.isdigit() or not _OTHER.fullmatch(name):
        raise BadInput(f"{text!r} cannot name an advisory: use a name such as RHBA-2020:0062")
    return name


def name_key(text: str) -> str:
    """Equal for all spellings of one name."""
    name = _tidy(text)
    if match := _ERRATUM.fullmatch(name):
        name = f"{match[1]}-{match[2]}:{int(match[3])}"
    return printable(name).casefold()


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", unquote(text)).translate(_DASHES).split())
