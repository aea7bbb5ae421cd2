"""From an image's files to its CRDs, parsing only the files that were never seen before."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from crdtrack.jobs.judge import JudgedCrds, judge_crds
from crdtrack.model.errors import BadInput
from crdtrack.model.history import Entry
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import Manifests, ReleaseImage
from crdtrack.rules import Rules
from crdtrack.schema.crd import Crd
from crdtrack.schema.reader import may_hold_crd, read_crds
from crdtrack.service import Service
from crdtrack.store import contents as content_store
from crdtrack.store.builds import Scan
from crdtrack.store.contents import StoredCrd
from crdtrack.store.database import Transaction

UNKNOWN_OPERATOR = "unknown"


@dataclass(frozen=True)
class Unpacked:
    image: ReleaseImage
    kubernetes: KubernetesVersion
    entries: Collection[Entry]
    new_files: Mapping[str, tuple[StoredCrd, ...]]
    new_crds: Mapping[str, Crd]

    def judge(self, service: Service, rules: Rules) -> JudgedCrds:
        return judge_crds(service, rules, self.entries, self.kubernetes, self.new_crds)

    def save(self, service: Service, tx: Transaction, judged: JudgedCrds) -> Scan:
        ids = judged.save(tx)
        content_store.save_files(tx, self.new_files)
        return Scan(self.image.version, self.image.digest, self.kubernetes, *ids, service.now())


def unpack(service: Service, manifests: Manifests, kubernetes: str | None) -> Unpacked:
    """Raises BadInput if any CRD file is unreadable: half an image must not pass for the whole.

    `kubernetes` is the version to assume if the image states none.
    """
    image = manifests.image
    if image is None:
        raise BadInput("it is not a release image")
    version = image.kubernetes or (KubernetesVersion.parse(kubernetes) if kubernetes else None)
    if version is None:
        raise BadInput("the image states no Kubernetes version: set `kubernetes` on the stream")
    for file in manifests.files:
        if file.problem:
            raise BadInput(f"{file.path}: {file.problem}")

    likely = [file for file in manifests.files if may_hold_crd(file.data)]
    files = [(hashlib.sha256(file.data).hexdigest(), file) for file in likely]
    with service.database.read() as tx:
        known = content_store.known_files(tx, (key for key, _ in files))
    parsed = {key: _parse(file.data, file.path) for key, file in files if key not in known}
    new_files = {
        key: tuple(StoredCrd(crd.name, crd.variant, content) for content, crd in crds.items())
        for key, crds in parsed.items()
    }
    entries = [
        Entry(
            crd=crd.name,
            variant=crd.variant,
            operator=service.config.owner_of(crd.name) or file.operator or UNKNOWN_OPERATOR,
            content=crd.content,
            file=file.path,
        )
        for key, file in files
        for crd in (known[key] if key in known else new_files[key])
    ]
    new_crds = {content: crd for crds in parsed.values() for content, crd in crds.items()}
    return Unpacked(image, version, entries, new_files, new_crds)


def _parse(data: bytes, path: str) -> dict[str, Crd]:
    return {content_store.content_hash(c): c for c in read_crds(data, path) if not c.deleted}
