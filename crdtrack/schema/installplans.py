"""The CRDs that the steps of an OLM InstallPlan install."""

import zlib
from base64 import b64decode
from collections.abc import Iterator
from typing import Any, NamedTuple

from crdtrack.schema.documents import (
    AliasBudget,
    Steps,
    Unparsable,
    decode_text,
    parse_documents,
    value_at,
)

_KIND = "CustomResourceDefinition"
_ENCODING = "olm.contentEncoding"
_GZIP_WINDOW = zlib.MAX_WBITS | 16

_Object = dict[str, Any]


class CrdStep(NamedTuple):
    steps: Steps
    """From the plan to the step's manifest."""
    name: str
    document: _Object
    problem: str = ""
    """Why there is no document."""


class _Unavailable(Exception):
    """Completes the sentence "the InstallPlan's manifest of NAME ..."."""


class PlanReader:
    """Reads the plans of one file, whose other `objects` may be the bundles that they refer to."""

    def __init__(self, objects: list[_Object], budget: AliasBudget, max_bytes: int) -> None:
        self._config_maps = {_key(each.get("metadata")): each for each in objects if _is_map(each)}
        self._bundles: dict[str, list[_Object] | _Unavailable] = {}
        self._budget = budget
        self._max_bytes = self._bytes_left = max_bytes

    def crd_steps(self, plan: _Object) -> Iterator[CrdStep]:
        steps = value_at(plan, "status", "plan")
        for index, step in enumerate(steps if isinstance(steps, list) else ()):
            resource = value_at(step, "resource")
            if value_at(resource, "kind") != _KIND:
                continue
            place = ("status", "plan", index, "resource", "manifest")
            name = resource["name"] if isinstance(resource.get("name"), str) else ""
            try:
                yield CrdStep(place, name, self._document(resource, name))
            except _Unavailable as error:
                problem = f"the InstallPlan's manifest of {name[:253] or 'a CRD'} {error}"
                yield CrdStep(place, name, {}, problem)

    def _document(self, resource: _Object, name: str) -> _Object:
        manifest = resource.get("manifest")
        if not isinstance(manifest, str) or not manifest.strip():
            raise _Unavailable("is empty, or is not a string")
        document, *others = self._parse(manifest) or [{}]
        if _is_map(document):
            return self._from_bundle(document, name)
        if others or not document or document.get("kind", _KIND) != _KIND:
            raise _Unavailable(f"is not one {_KIND}")
        api = f"apiextensions.k8s.io/{resource.get('version')}"
        return {"apiVersion": api, "kind": _KIND} | document

    def _from_bundle(self, reference: _Object, name: str) -> _Object:
        key = _key(reference)
        where = f"is in the ConfigMap {key}"
        if key not in self._config_maps:
            namespace, _, config_map = key.partition("/")
            command = f"oc get configmap {config_map} -n {namespace} -o yaml"
            raise _Unavailable(
                f"{where}; add a line `---` and the output of `{command}` to the file"
            )
        if key not in self._bundles:
            try:
                self._bundles[key] = list(self._unpack(self._config_maps[key]))
            except _Unavailable as error:
                self._bundles[key] = error
        bundle = self._bundles[key]
        if isinstance(bundle, _Unavailable):
            raise _Unavailable(f"{where}, {bundle}")
        for document in bundle:
            if document.get("kind") == _KIND and value_at(document, "metadata", "name") == name:
                return document
        raise _Unavailable(f"{where}, which holds no such CRD")

    def _unpack(self, config_map: _Object) -> Iterator[_Object]:
        compressed = value_at(config_map, "metadata", "annotations", _ENCODING) == "gzip+base64"
        entries = config_map.get("binaryData" if compressed else "data")
        for entry, content in entries.items() if isinstance(entries, dict) else ():
            try:
                text = self._decompress(str(content)) if compressed else str(content)
                if _KIND in text:
                    yield from self._parse(text)
            except _Unavailable as error:
                raise _Unavailable(f"whose entry {entry[:253]} {error}") from error

    def _decompress(self, content: str) -> str:
        unzip = zlib.decompressobj(_GZIP_WINDOW)
        try:
            # OLM encodes once, and the API encodes `binaryData` again.
            data = unzip.decompress(b64decode(b64decode(content)), self._bytes_left + 1)
            if len(data) > self._bytes_left:
                raise _Unavailable(f"unpacks beyond the limit of {self._max_bytes >> 20} MiB")
            self._bytes_left -= len(data)
            if not unzip.eof:
                raise _Unavailable("is cut short")
            return decode_text(data)
        except (ValueError, zlib.error, Unparsable) as error:
            raise _Unavailable("is not text in gzip+base64, as its annotation says") from error

    def _parse(self, text: str) -> list[_Object]:
        try:
            documents = parse_documents(text, self._budget)
        except Unparsable as error:
            raise _Unavailable(f"cannot be parsed (its {error})") from error
        return [document.value for document in documents if isinstance(document.value, dict)]


def _is_map(value: _Object) -> bool:
    return value.get("kind") == "ConfigMap"


def _key(metadata: Any) -> str:
    return "/".join(str(value_at(metadata, key))[:253] for key in ("namespace", "name"))
