"""Running the check on sample documents."""

import yaml

from crdtrack.checks.base import CheckInput
from crdtrack.checks.compatibility import CHECK
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.offline.loading import Loader
from crdtrack.schema.crd import Crd
from crdtrack.schema.decoding import decode
from crdtrack.schema.objects.admit import admit

RELEASES = {
    "4.2": "4.2.0-0.nightly-2019-10-01-210901",
    "4.3": "4.3.0-0.nightly-2019-11-19-122017",
    "4.18": "4.18.0-0.nightly-2026-07-20-031500",
    "4.19": "4.19.0-0.nightly-2026-07-20-041500",
    "4.20": "4.20.0-0.nightly-2026-07-20-051500",
}


def compare(old, new, kubernetes="1.34"):
    """`old` is a document, or a list of them."""
    references = tuple(map(Crd, old if isinstance(old, list) else [old]))
    subject = new if isinstance(new, Crd) else Crd(new)
    return CHECK.judge(CheckInput(subject, KubernetesVersion.parse(kubernetes), False, references))


def summary(judgement):
    """Such as `error required-added spec.size +witness`, for each finding."""
    return [
        " ".join(filter(None, (f.severity, f.rule, f.path, "+witness" if f.witness else "")))
        for f in judgement.findings
    ]


def takes_whole(document, obj, kubernetes="1.34"):
    version = KubernetesVersion.parse(kubernetes)
    crd = decode(Crd(document), version)
    admitted = admit(crd, obj, version)
    return admitted.served and not admitted.errors and holds(admitted.stored, obj)


def holds(stored, sent):
    if isinstance(sent, dict) and isinstance(stored, dict):
        return all(key in stored and holds(stored[key], value) for key, value in sent.items())
    if isinstance(sent, list) and isinstance(stored, list):
        return len(sent) == len(stored) and all(map(holds, stored, sent))
    return stored == sent


def labelled_pairs(shared):
    return yaml.load((shared / "compat" / "pairs.yaml").read_bytes(), yaml.CSafeLoader)


def release_findings(payloads, old, new):
    """Each finding between two release images, with the old and new CRD that it is about."""
    before, after = (Loader().load(f"oci:{payloads}:{RELEASES[name]}").crds for name in (old, new))
    for each in after:
        for other in before:
            if other.crd.name == each.crd.name:
                judgement = compare(other.crd.document, each.crd, str(each.kubernetes))
                if judgement.outcome != "skip":
                    yield from ((other.crd, each.crd, finding) for finding in judgement.findings)
