"""From a build's files to its CRDs, parsing only the files that were never seen before."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from crdtrack.checks.bundle import as_owned
from crdtrack.checks.objects import judge_examples
from crdtrack.config.settings import Config
from crdtrack.config.streams import StreamConfig
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import Rules, common_rules
from crdtrack.history.jobs.judging import JudgedCrds, judge_crds
from crdtrack.history.policy.objects import Verdict
from crdtrack.history.store.builds import Scan, add_outside_build
from crdtrack.history.store.contents import (
    StoredCrd,
    content_hash,
    known_files,
    load_crds,
    save_files,
)
from crdtrack.history.store.streams import set_against
from crdtrack.model.builds import Stream
from crdtrack.model.errors import BadInput, CrdtrackError
from crdtrack.model.history import InventoryEntry, Purpose
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind, OwnedCrd, ReleaseImage
from crdtrack.model.results import Variant
from crdtrack.schema.crd import Crd
from crdtrack.schema.payloads import Payload, gates_document
from crdtrack.schema.reader import must_be_parsed, shipped_crds
from crdtrack.service import Service
from crdtrack.sources.access import ChartOptions, RegistryAccess
from crdtrack.sources.base import BuildSource
from crdtrack.sources.limits import require_few_values
from crdtrack.sources.streams import StreamWithSource
from crdtrack.sources.targets import read_target

UNKNOWN_OPERATOR = "unknown"


def access_for(config: Config, settings: StreamConfig) -> RegistryAccess:
    own, common, usual = settings.own_access, config.registries, RegistryAccess.from_environment()
    return usual._replace(
        auth_file=own.auth_file or common.auth_file or usual.auth_file,
        ca_file=own.ca_file or common.ca_file,
        plain_http=own.plain_http or common.plain_http,
        mirrors=tuple(common.mirrors.items()),
        architecture=settings.architecture,
        chart=ChartOptions(kubernetes=settings.kubernetes),
    )


def open_source(config: Config, settings: StreamConfig) -> BuildSource:
    assert isinstance(settings, StreamWithSource)
    return settings.open(access_for(config, settings))


@dataclass(frozen=True)
class Unpacked:
    image: ReleaseImage
    kubernetes: KubernetesVersion
    entries: Collection[InventoryEntry]
    new_files: Mapping[str, tuple[StoredCrd, ...]]
    new_crds: Mapping[str, Crd]

    def judge(self, service: Service, rules: Rules) -> JudgedCrds:
        return judge_crds(service, rules, self.entries, self.kubernetes, self.new_crds)

    def save(self, service: Service, tx: Transaction, judged: JudgedCrds) -> Scan:
        ids = judged.save(tx)
        save_files(tx, self.new_files)
        return Scan(self.image.version, self.image.digest, self.kubernetes, *ids, service.now())


def identify(
    manifests: Manifests, kubernetes: str | None
) -> tuple[ReleaseImage, KubernetesVersion]:
    """`kubernetes` is the version to assume if the build states none."""
    if manifests.image is None:
        raise BadInput("it is not one release image, bundle or cluster")
    version = manifests.image.kubernetes or (kubernetes and KubernetesVersion.parse(kubernetes))
    if not version:
        raise BadInput("it states no Kubernetes version: set `kubernetes` on the stream")
    return manifests.image, version


def unpack(service: Service, manifests: Manifests, kubernetes: str | None) -> Unpacked:
    """Raises BadInput if any CRD file is unreadable: half a build must not pass for the whole."""
    image, version = identify(manifests, kubernetes)
    require_few_values(manifests.files)
    pairs = [file for each in manifests.installations for file in (each.installed, each.declared)]
    payload = Payload.of(manifests.files, image)
    files = _Files(service, [*manifests.files, *pairs], payload)

    shipped = [entry for file in manifests.files for entry in files.entries(file)]
    owned = [entry for each in manifests.owned for entry in _owned(each, shipped, files)]
    owned += (e for each in manifests.owned for e in _examples(each, shipped, files, version))
    if gates := gates_document(payload):
        # Gated test suites are judged by the gates too, which can change while no CRD does.
        stored = files.add(gates).content
        shipped = [
            replace(e, declared=stored) if e.purpose is Purpose.SHIPPED else e for e in shipped
        ]
    installed = [
        replace(entry, purpose=Purpose.INSTALLED, declared=declared.content)
        for each in manifests.installations
        for entry in files.entries(each.installed)
        for declared in files.entries(each.declared)
        if Purpose.DELETED not in (entry.purpose, declared.purpose)
    ]
    entries = [
        replace(
            entry,
            operator=service.config.operator_of(entry.crd) or entry.operator,
            # The build's own version is left out, so that builds can share their inventory.
            version=None if entry.version == image.version else entry.version,
        )
        for entry in (*shipped, *installed, *owned)
    ]
    return Unpacked(image, version, entries, files.new_files, files.new_crds)


class _Files:
    """The CRDs in some files, taken from the store where it has seen their bytes."""

    def __init__(self, service: Service, files: Collection[ManifestFile], payload: Payload) -> None:
        for file in files:
            if file.problem:
                raise BadInput(f"{file.path}: {file.problem}")
        self._payload = payload
        self._database = service.database
        self._keys = {file: _key_of(file, payload) for file in files if must_be_parsed(file)}
        with service.database.read() as tx:
            self._known = known_files(tx, self._keys.values())
        self.new_files: dict[str, tuple[StoredCrd, ...]] = {}
        self.new_crds: dict[str, Crd] = {}

    def entries(self, file: ManifestFile) -> list[InventoryEntry]:
        key = self._keys.get(file)
        if key and key not in self._known:
            written = shipped_crds(file)
            crds = [crd for each in written for crd in self._payload.place(each)]
            self._known[key] = self.new_files[key] = tuple(dict.fromkeys(map(self.add, crds)))
        operator = file.operator or UNKNOWN_OPERATOR
        return [
            InventoryEntry(
                crd.name,
                crd.variant,
                operator,
                crd.content,
                file.path,
                file.version,
                purpose=Purpose.DELETED if crd.deleted else Purpose.SHIPPED,
            )
            for crd in (self._known[key] if key else ())
        ]

    def add(self, crd: Crd) -> StoredCrd:
        content = content_hash(crd)
        self.new_crds[content] = crd
        return StoredCrd(crd.name, crd.variant, content, crd.deleted)

    def crd(self, content: str) -> Crd:
        if content in self.new_crds:
            return self.new_crds[content]
        with self._database.read() as tx:
            return load_crds(tx, [content])[content]


def _key_of(file: ManifestFile, payload: Payload) -> str:
    """A hash of the file, and of the context that can make the same bytes give other CRDs."""
    context = "bundle" if file.is_of_a_bundle else payload.key_for(file.data)
    return hashlib.sha256(context.encode() + file.data).hexdigest()


def _in_bundle(owned: OwnedCrd, shipped: Iterable[InventoryEntry]) -> list[InventoryEntry]:
    wanted = (owned.name, owned.operator, owned.version, Purpose.SHIPPED)
    return [e for e in shipped if (e.crd, e.operator, e.version, e.purpose) == wanted]


def _examples(
    owned: OwnedCrd, shipped: Iterable[InventoryEntry], files: _Files, version: KubernetesVersion
) -> Iterator[InventoryEntry]:
    for entry in _in_bundle(owned, shipped) if owned.examples else ():
        for judgement in judge_examples(files.crd(entry.content), version, owned.examples):
            verdict = files.add(Verdict(judgement).as_document()).content
            yield replace(entry, purpose=Purpose.EXAMPLES, declared=verdict)


def _owned(
    owned: OwnedCrd, shipped: Iterable[InventoryEntry], files: _Files
) -> Iterator[InventoryEntry]:
    """The CRD as the same bundle holds it, or a placeholder if it does not."""
    held = [
        replace(entry, content=files.add(as_owned(files.crd(entry.content), owned)).content)
        for entry in _in_bundle(owned, shipped)
    ]
    if not held:
        absent = files.add(Crd.absent(owned.name, Variant()))
        held = [
            InventoryEntry(
                owned.name, Variant(), owned.operator, absent.content, owned.file, owned.version
            )
        ]
    return (replace(entry, purpose=Purpose.OWNED) for entry in held)


def against_build(config: Config, settings: StreamConfig) -> Manifests:
    assert settings.against
    manifests = read_target(settings.against, access_for(config, settings))
    if manifests.image:
        return manifests
    from crdtrack.sources.source_trees import as_build

    return as_build(manifests, settings.against, settings.operator)


def read_against(service: Service, settings: StreamConfig, stream: Stream) -> None:
    """Once for each value of the setting, so that it is fixed even if its tag moves."""
    if settings.against is None:
        with service.database.write() as tx:
            set_against(tx, stream, None, None, is_cluster=False)
        return
    try:
        unpacked = unpack(service, against_build(service.config, settings), settings.kubernetes)
        if not any(entry.purpose is Purpose.SHIPPED for entry in unpacked.entries):
            raise BadInput(f"there is no CRD in {settings.against} to compare with")
    except CrdtrackError as error:
        raise type(error)(f"against: {error}") from error
    with service.database.read() as tx:
        rules = common_rules(tx)
    judged = unpacked.judge(service, rules)
    with service.database.write() as tx:
        build_id = add_outside_build(
            tx, settings.against, service.now(), unpacked.save(service, tx, judged)
        )
        is_cluster = unpacked.image.kind is OriginKind.CLUSTER
        set_against(tx, stream, settings.against, build_id, is_cluster=is_cluster)
