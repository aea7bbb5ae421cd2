"""What the tests of clusters share."""

import gzip
import json
from base64 import b64encode

from crdtrack.demo import dumps
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.sources.streams.uploads import UploadedDump
from tests.support.cluster import DECLARED, operator
from tests.support.crds import as_yaml

BUNDLE = {"namespace": "marketplace", "name": "0a1b2c"}


def declared(*versions, crd=DECLARED):
    files = (ManifestFile(f"{v}/crd.yaml", as_yaml(crd), version=v) for v in versions or [None])
    return Manifests(tuple(files))


def only_build(source):
    (listing,) = source.listings()
    return source.read(source.locate(listing.name))


def build_of(*objects, declares=None):
    return only_build(UploadedDump(dumps.dump(*objects), "dump", declares and (lambda: declares)))


def compared(build):
    """What was paired with a declaration: `installplan`, `crd`, both or neither."""
    return sorted(pair.installed.path.partition("/")[0] for pair in build.installations)


def from_bundle(crd, when, *, compressed=False):
    """As `operator`, then the ConfigMap that its plan points to."""
    csv, plan, installed = operator(crd, when)
    plan["status"]["plan"][0]["resource"]["manifest"] = json.dumps({"kind": "ConfigMap"} | BUNDLE)
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": dict(BUNDLE)}
    if compressed:
        config_map["metadata"]["annotations"] = {"olm.contentEncoding": "gzip+base64"}
        packed = b64encode(b64encode(gzip.compress(as_yaml(DECLARED))))
        config_map["binaryData"] = {"crd.yaml": packed.decode()}
    else:
        config_map["data"] = {"crd.yaml": as_yaml(DECLARED).decode()}
    return [csv, plan, installed, config_map]
