"""The pull side of the registry API, with credentials found as podman finds them.

A faulty pull secret is `Unreachable`: it can be mended, and the image is fine.
"""

import base64
import re
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.text import one_line
from crdtrack.sources import limits
from crdtrack.sources.access import LEGACY_AUTH_FILE, RegistryAccess
from crdtrack.sources.common import Download, json_object, quoted, reason, report, text_at
from crdtrack.sources.images.blobs import MANIFEST_TYPES, Chunks, digest_of, read_within, short
from crdtrack.sources.images.names import (
    DOCKER_HUB,
    RepositoryName,
    is_digest,
    is_tag,
    mirror_of,
    usual_host,
    usual_prefix,
)
from crdtrack.sources.transport import (
    NoConnection,
    Response,
    Transport,
    body,
    discard,
    origin,
    status,
)

# Without all four, a registry answers with schema 1, which has another digest, or with 404.
_ACCEPT = ", ".join(MANIFEST_TYPES)
HELPER_SECONDS = 60
_DOCKERS_KEY_FOR_HUB = "https://index.docker.io/v1/"
# Both are part of the protocol of credential helpers.
_HELPER_HAS_NONE = "credentials not found in native keychain"
_USER_OF_IDENTITY_TOKENS = "<token>"
_SCHEME_OR_PARAMETER = re.compile(r'([\w-]+)(?:\s*=\s*(?:"([^"]*)"|([^\s,]*)))?')
_NEXT_PAGE = re.compile(r"""<([^<>]*)>[^<]*?;\s*rel\s*=\s*["']?next\b""")
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_TOKEN = re.compile(r"[!-~]+")


class Registry:
    """With a mirror, only the mirror is asked, and `name` stays the original."""

    def __init__(self, name: RepositoryName, access: RegistryAccess) -> None:
        self.name = str(name)
        self.architecture = access.architecture
        self._mirror = mirror_of(name, access.mirrors)
        source = self._mirror or name
        self._repository = source.endpoint()
        self._transport = Transport(self._repository.host, access)
        self._login = Login(source, access, self._transport)
        self._scheme = None if self._transport.tries_plain_http else "https"

    def tags(self) -> list[str]:
        tags: list[str] = []
        path, allowance = "tags/list", limits.TAG_LIST_BYTES
        for _ in range(limits.TAG_PAGES):
            response = self._fetch("GET", path, NotFound("the registry has no such repository"))
            page = read_within(body(response), allowance)
            if page is None:
                break
            allowance -= len(page)
            tags += _tags_in(page)
            if not (link := _NEXT_PAGE.search(response.headers.get("Link", ""))):
                return tags
            path = f"tags/list?{_query(link[1])}"
        raise Unreachable("the registry's list of tags does not end within the limit")

    def resolve(self, tag: str | None) -> str:
        if tag is None:
            raise BadInput("an image needs :TAG or @DIGEST")
        if not is_tag(tag):
            raise BadInput("a tag has only letters, digits, '_', '.' and '-'")
        missing = NotFound("the registry has no such tag")
        response = self._fetch("HEAD", f"manifests/{tag}", missing)
        discard(response)
        digest = response.headers.get("Docker-Content-Digest", "")
        if is_digest(digest):
            return digest
        # The header is optional.
        data = read_within(
            body(self._fetch("GET", f"manifests/{tag}", missing)), limits.DOCUMENT_BYTES
        )
        if data is None or json_object(data) is None:
            raise Unreachable("the registry's reply is not a manifest")
        return digest_of(data)

    def manifest(self, digest: str) -> Chunks:
        missing = NotFound(f"the registry has no manifest {short(digest)}")
        yield from body(self._fetch("GET", f"manifests/{digest}", missing))

    def blob(self, digest: str) -> Chunks:
        missing = Unreachable(f"the registry lacks blob {short(digest)}")
        download = Download(self.name, digest)
        report(download)
        try:
            response = self._fetch("GET", f"blobs/{digest}", missing)
            download = download._replace(size=_length(response))
            with closing(body(response)) as chunks:
                for chunk in chunks:
                    download = download._replace(received=download.received + len(chunk))
                    report(download)
                    yield chunk
        finally:
            report(download._replace(ended=True))

    def close(self) -> None:
        self._transport.close()

    def _fetch(self, method: str, path: str, missing: CrdtrackError) -> Response:
        try:
            return self._ask(method, path, missing)
        except CrdtrackError as error:
            if self._mirror is None:
                raise
            raise type(error)(f"at its mirror {self._mirror}, {error}") from error

    def _ask(self, method: str, path: str, missing: CrdtrackError) -> Response:
        response = self._send(method, path) if self._scheme else self._find_scheme(method, path)
        # A challenge from a host that we were redirected to must not win our password.
        if response.status_code == HTTPStatus.UNAUTHORIZED and self._is_own(response):
            discard(response)
            self._login.renew(response.headers.get("WWW-Authenticate", ""))
            response = self._send(method, path)
        if response.status_code == HTTPStatus.OK:
            return response

        discard(response)
        if not self._is_own(response):
            raise Unreachable(f"the host that the registry points to answered {status(response)}")
        if response.status_code == HTTPStatus.NOT_FOUND:
            raise missing
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            raise self._login.refusal()
        raise Unreachable(f"the registry answered {status(response)}")

    def _find_scheme(self, method: str, path: str) -> Response:
        """Where plain HTTP is allowed it goes first. This request holds no credentials."""
        try:
            response = self._send(method, path, "http")
            # That is how Go and nginx answer plain HTTP on a TLS port.
            if response.status_code != HTTPStatus.BAD_REQUEST:
                upgraded = origin(response.url) == origin(self._url(path, "https"))
                self._scheme = "https" if upgraded else "http"
                return response
            discard(response)
            failure = Unreachable(f"the registry answered {status(response)}")
        except NoConnection as error:
            failure = error
        try:
            response = self._send(method, path, "https")
        except NoConnection:
            raise failure from None
        self._scheme = "https"
        return response

    def _send(self, method: str, path: str, scheme: str | None = None) -> Response:
        headers = dict(self._login.headers)
        if path.startswith("manifests/"):
            headers["Accept"] = _ACCEPT
        return self._transport.request(method, self._url(path, scheme), headers)

    def _url(self, path: str, scheme: str | None = None) -> str:
        return (
            f"{scheme or self._scheme}://{self._repository.host}/v2/{self._repository.path}/{path}"
        )

    def _is_own(self, response: Response) -> bool:
        return origin(response.url) == origin(self._url(""))


def _length(response: Response) -> int | None:
    length = response.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() and len(length) < 20 else None


def _tags_in(page: bytes) -> list[str]:
    document = json_object(page) or {}
    tags = document.get("tags")
    if "tags" not in document or not isinstance(tags, list | None):
        raise Unreachable("the registry's reply is not a list of tags")
    return [tag for tag in tags or () if isinstance(tag, str) and is_tag(tag)]


def _query(link: str) -> str:
    """Only the query of a next page's link is used, so that it cannot lead to another host."""
    try:
        return urlsplit(link).query
    except ValueError as error:
        raise Unreachable("the registry's link to more tags is malformed") from error


@dataclass(repr=False, eq=False)
class Secret:
    """It has no `repr`, so that no log shows it."""

    authorization: str | None = None
    """The value of a Basic header."""
    identity_token: str | None = None
    """An OAuth refresh token, which the token service takes in place of a password."""


class Credentials(NamedTuple):
    secret: Secret
    refusal: str
    """What to say if the registry does not let us in."""


class _HelperFailed(Exception):
    """Not yet an error: the image may be public, or another file may have the login."""


def find_credentials(access: RegistryAccess, repository: RepositoryName) -> Credentials:
    """From the first file that has a login for the repository."""
    lacks: list[str] = []
    failures: list[str] = []
    for path in (access.auth_file,) if access.auth_file else access.usual_auth_files:
        content = _read(path, required=access.auth_file is not None)
        if content is None:
            continue
        own_helper = _own_helper(content, repository)
        secret, place = None, f"in {path}"
        if helper := own_helper or text_at(content, "credsStore"):
            program = f"docker-credential-{helper}"
            try:
                if secret := _from_helper(program, repository):
                    place = f"from {program}"
            except _HelperFailed as error:
                failures.append(f"{path} names the credential helper {program}, which {error}")
        # podman knows no `credsStore`, so what it wrote beside one still counts.
        if not (secret or own_helper):
            secret = _from_entries(content.get("auths") or {}, repository, path)
        if secret:
            refusal = ", and ".join([f"the registry refused the credentials {place}", *failures])
            return Credentials(secret, refusal)
        lacks.append(f"{path} has none for it")
    lack = ", and ".join(failures or lacks)
    lack = lack or "no pull secret was given; REGISTRY_AUTH_FILE can name one"
    return Credentials(Secret(), f"the registry wants a login, and {lack}")


def _read(path: Path, *, required: bool) -> dict[str, Any] | None:
    try:
        data = path.read_bytes()
    except OSError as error:
        # In a container, the usual places are often another user's.
        if not required and isinstance(
            error, FileNotFoundError | NotADirectoryError | PermissionError
        ):
            return None
        raise Unreachable(f"the pull secret {path} is unreadable ({reason(error)})") from error
    content = json_object(data if required or data.strip() else b"{}")
    if content is not None and path.name == LEGACY_AUTH_FILE and "auths" not in content:
        return {"auths": content}
    # Docker's file holds its other settings too, and need have no logins.
    needs_logins = required and not {"credHelpers", "credsStore"} & set(content or ())
    if content is None or not isinstance(
        content.get("auths"), dict if needs_logins else dict | None
    ):
        raise Unreachable(f'the pull secret {path} is not JSON with an "auths" object')
    return content


def _own_helper(content: dict[str, Any], repository: RepositoryName) -> str | None:
    helpers = content.get("credHelpers")
    keys = _keys_for(repository, list(helpers)) if isinstance(helpers, dict) else []
    return text_at(helpers, keys[0]) if keys else None


def _from_helper(program: str, repository: RepositoryName) -> Secret | None:
    host = usual_host(repository.host)
    for server in (host, _DOCKERS_KEY_FOR_HUB) if host == DOCKER_HUB else (host,):
        reply = _ask_helper(program, server)
        user, password = text_at(reply, "Username"), text_at(reply, "Secret")
        if password and user == _USER_OF_IDENTITY_TOKENS:
            return Secret(identity_token=password)
        if password:
            return Secret(_basic(f"{user or ''}:{password}".encode()))
    return None


def _ask_helper(program: str, server: str) -> dict[str, Any]:
    import subprocess

    if "/" in program or "\0" in program:
        raise _HelperFailed("is not the name of a program")
    try:
        done = subprocess.run(
            [program, "get"],
            input=server.encode(),
            capture_output=True,
            timeout=HELPER_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise _HelperFailed("is not installed") from None
    except OSError as error:
        raise _HelperFailed(f"cannot be run ({reason(error)})") from None
    except subprocess.TimeoutExpired:
        raise _HelperFailed(f"did not answer in {HELPER_SECONDS} s") from None
    reply = json_object(done.stdout)
    if not done.returncode:
        if reply is None:
            raise _HelperFailed("did not answer in JSON")
        return reply
    # A helper prints its error in place of the reply. A reply holds the secret.
    said = done.stderr if b"{" in done.stdout else done.stdout or done.stderr
    words = one_line(said.decode(errors="replace"))
    if _HELPER_HAS_NONE in words:
        return {}
    raise _HelperFailed(f"failed: {quoted(words)}")


def _from_entries(auths: dict[str, Any], repository: RepositoryName, path: Path) -> Secret | None:
    for key in _keys_for(repository, list(auths)):
        try:
            login = _user_and_password(auths[key])
        except ValueError:
            cause = f"the entry for {key} in {path} is not base64 of USER:PASSWORD"
            raise Unreachable(cause) from None
        identity_token = text_at(auths[key], "identitytoken")
        if identity_token and (not login or login.endswith(b":")):
            return Secret(identity_token=identity_token)
        if login:
            return Secret(_basic(login), identity_token)
    return None


def _keys_for(repository: RepositoryName, keys: list[str]) -> list[str]:
    """The longest path first, then the host, then Docker's old `https://HOST/v1/`."""
    scopes = repository.prefixes()
    scoped = [key for scope in scopes for key in keys if usual_prefix(key.rstrip("/")) == scope]
    host = usual_host(repository.host)
    urls = [key for key in keys if usual_host(key.partition("://")[2].partition("/")[0]) == host]
    return scoped + urls


def _user_and_password(entry: object) -> bytes | None:
    if encoded := text_at(entry, "auth"):
        login = base64.b64decode(encoded)
        if b":" not in login:
            raise ValueError("no password")
        return login
    user, password = text_at(entry, "username"), text_at(entry, "password")
    return f"{user}:{password}".encode() if user and password else None


def _basic(login: bytes) -> str:
    return f"Basic {base64.b64encode(login).decode()}"


class Login:
    def __init__(self, name: RepositoryName, access: RegistryAccess, transport: Transport) -> None:
        self._name = name
        self._access = access
        self._transport = transport
        self._refusal = "the registry wants a login"
        self.headers: dict[str, str] = {}

    def renew(self, challenge: str) -> None:
        """The secret is read each time, so that a rotated one needs no restart."""
        secret, self._refusal = find_credentials(self._access, self._name)
        basic = secret.authorization
        self.headers = {}
        schemes = _parse_challenge(challenge)
        if "bearer" in schemes:
            token = self._token(schemes["bearer"], secret)
            self.headers = {"Authorization": f"Bearer {token}"}
        elif "basic" in schemes and basic:
            self.headers = {"Authorization": basic}
        elif basic:
            raise Unreachable("the registry asks for a login other than Basic or Bearer")
        else:
            raise self.refusal()

    def refusal(self) -> Unreachable:
        return Unreachable(self._refusal)

    def _token(self, challenge: dict[str, str], secret: Secret) -> str:
        realm = challenge.get("realm")
        if not realm:
            raise Unreachable("the registry asks for a token and does not say where to get one")
        query = {"service": challenge["service"]} if "service" in challenge else {}
        query["scope"] = f"repository:{self._name.endpoint().path}:pull"
        if secret.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": secret.identity_token}
            form = query | grant | {"client_id": "crdtrack"}
            response = self._transport.request("POST", realm, {}, form=form)
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
            headers = {"Authorization": secret.authorization} if secret.authorization else {}
            response = self._transport.request("GET", url, headers)
        if response.status_code != HTTPStatus.OK:
            discard(response)
            # OAuth refuses a refresh token with 400.
            is_bad_grant = secret.identity_token and response.status_code == HTTPStatus.BAD_REQUEST
            if is_bad_grant or response.status_code in _REFUSALS:
                raise self.refusal()
            raise Unreachable(f"the registry's token service answered {status(response)}")
        reply = json_object(read_within(body(response), limits.DOCUMENT_BYTES) or b"")
        token = text_at(reply, "token") or text_at(reply, "access_token") or ""
        if not _TOKEN.fullmatch(token):
            raise Unreachable("the registry's token service sent no token")
        return token


def _parse_challenge(header: str) -> dict[str, dict[str, str]]:
    """Each scheme that `WWW-Authenticate` offers, with its parameters."""
    schemes: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for match in _SCHEME_OR_PARAMETER.finditer(header):
        word, in_quotes, bare = match.groups()
        if in_quotes is None and bare is None:
            parameters = schemes.setdefault(word.lower(), {})
        else:
            parameters[word.lower()] = in_quotes or bare or ""
    return schemes
