"""From an image's files to stored judgements, parsing and judging only what is new."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import CHECKS
from crdtrack.model.errors import BadInput
from crdtrack.model.history import Basis, Entry
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import Manifests
from crdtrack.model.results import Judgement
from crdtrack.schema.crd import Crd
from crdtrack.schema.reader import may_hold_crd, read_crds
from crdtrack.service import Service
from crdtrack.store import contents as content_store
from crdtrack.store.builds import Scan
from crdtrack.store.contents import StoredCrd
from crdtrack.store.database import Transaction

UNKNOWN_OPERATOR = "unknown"

Judgements = dict[tuple[str, Basis], Judgement]


@dataclass(frozen=True)
class JudgedImage:
    """Worked out before the transaction that stores it, which can then be short."""

    version: str
    image_digest: str
    kubernetes: KubernetesVersion
    entries: Collection[Entry]
    new_files: Mapping[str, tuple[StoredCrd, ...]]
    new_crds: Mapping[str, Crd]
    new_judgements: Judgements

    def save(self, service: Service, tx: Transaction) -> Scan:
        content_store.save_crds(tx, self.new_crds)
        content_store.save_files(tx, self.new_files)
        content_store.save_judgements(tx, self.new_judgements)
        return Scan(
            version=self.version,
            image_digest=self.image_digest,
            kubernetes=self.kubernetes,
            inventory_id=content_store.save_inventory(tx, self.entries),
            ruleset_id=content_store.save_ruleset(tx, bases_for(self.kubernetes)),
            at=service.now(),
        )


def bases_for(kubernetes: KubernetesVersion) -> frozenset[Basis]:
    return frozenset(Basis(c.name, c.version, c.behaviour(kubernetes)) for c in CHECKS.values())


def judge_image(service: Service, manifests: Manifests, kubernetes: str | None) -> JudgedImage:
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

    files = [
        (hashlib.sha256(f.data).hexdigest(), f) for f in manifests.files if may_hold_crd(f.data)
    ]
    with service.database.read() as tx:
        known = content_store.known_files(tx, (key for key, _ in files))
    parsed = {key: _parse(file.data, file.path) for key, file in files if key not in known}
    new_crds = {content: crd for crds in parsed.values() for content, crd in crds.items()}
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
    judgements = judge_contents(service, {e.content for e in entries}, version, new_crds)
    return JudgedImage(
        image.version, image.digest, version, entries, new_files, new_crds, judgements
    )


def judge_contents(
    service: Service,
    contents: Collection[str],
    kubernetes: KubernetesVersion,
    at_hand: Mapping[str, Crd],
) -> Judgements:
    """The judgements that are not stored yet. CRDs that are not `at_hand` come from the store."""
    wanted = {(content, basis) for basis in bases_for(kubernetes) for content in contents}
    with service.database.read() as tx:
        missing = wanted - content_store.already_judged(tx, contents)
        stored = content_store.load_crds(tx, {content for content, _ in missing} - at_hand.keys())
    crds = {**stored, **at_hand}
    return {
        (content, basis): CHECKS[basis.check].judge(CheckInput(crds[content], kubernetes))
        for content, basis in sorted(missing)
    }


def _parse(data: bytes, path: str) -> dict[str, Crd]:
    return {content_store.content_hash(c): c for c in read_crds(data, path) if not c.deleted}
