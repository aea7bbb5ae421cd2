"""`https://HOST/PATH`: a manifest, an archive or a packed chart, as attached to a release."""

import re
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Refused, Unreachable
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.model.network import URL_WITH_LOGIN, hide_secrets
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import reading
from crdtrack.sources.files import archive_suffix
from crdtrack.sources.images.blobs import read_within
from crdtrack.sources.targets import as_dump, read_archive_at
from crdtrack.sources.transport import Transport, body, discard, status

_WEB_PAGE = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)
_ERRORS: dict[int, type[CrdtrackError]] = {
    HTTPStatus.NOT_FOUND: NotFound,
    HTTPStatus.GONE: NotFound,
    HTTPStatus.UNAUTHORIZED: Refused,
    HTTPStatus.FORBIDDEN: Refused,
}


def read(target: str, access: RegistryAccess) -> Manifests:
    name = str(hide_secrets(target))
    with reading(name):
        if URL_WITH_LOGIN.match(target):
            raise BadInput("a URL cannot hold a login; download the file, and name that")
        data = _download(target, access)
        if suffix := archive_suffix(re.split("[?#]", target)[0]):
            with TemporaryDirectory(prefix="crdtrack-") as folder:
                saved = Path(folder, f"download{suffix}")
                saved.write_bytes(data)
                return read_archive_at(saved, name, access, None)
        if _WEB_PAGE.match(data):
            raise BadInput("it is a web page; name the address of the raw file")
        return as_dump(Manifests((ManifestFile(name, data),)))


def _download(url: str, access: RegistryAccess) -> bytes:
    """With no login, and over TLS all the way, whatever is allowed to registries."""
    transport = Transport("", access._replace(plain_http=False), "the server")
    with closing(transport):
        response = transport.request("GET", url, {})
        if response.status_code != HTTPStatus.OK:
            discard(response)
            error = _ERRORS.get(response.status_code, Unreachable)
            raise error(f"the server answered {status(response)}")
        data = read_within(body(response), limits.FILE_BYTES)
    if data is None:
        raise BadInput(limits.file_too_large())
    return data
