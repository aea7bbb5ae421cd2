"""`admission` beside a real server, on generated CRDs.

    python -m tests.cel.differential 1.34 5000 SEED

prints each disagreement and the totals. It needs KUBE_1_34_BIN, and takes real rules from the
corpus if the shared data is there.
"""

import json
import os
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from crdtrack.model.results import Outcome
from crdtrack.sources.clusters.connection import open_cluster
from tests.cel.generating import RULES, Generator, nodes
from tests.checks.judging import judge
from tests.support.apiserver import apiserver_of
from tests.support.crds import v1

_LARGEST_REAL_SCHEMA = 6000


def real_schemas(shared):
    """Each distinct part of a real CRD that has rules and is small, without its descriptions."""
    found = {}
    for archive in ("corpus/crds.tar.xz", "api-tests/openshift-api.tar.xz"):
        with tarfile.open(shared / archive) as files:
            texts = (files.extractfile(member).read() for member in files if member.isfile())
            for text in texts:
                if RULES.encode() in text and b"CustomResourceDefinition" in text:
                    found |= {json.dumps(node, default=str): None for node in _ruled_parts(text)}
    return [json.loads(text) for text in found if len(text) < _LARGEST_REAL_SCHEMA]


def _ruled_parts(text):
    try:
        versions = yaml.load(text, yaml.CSafeLoader)["spec"]["versions"]
        parts = [node for one in versions for node in nodes(one["schema"]["openAPIV3Schema"])]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        return []
    for node in parts:
        node.pop("description", None)
    return [node for node in parts if node.get(RULES) and "rule" in node[RULES][0]]


def documents(seed, count, kubernetes, real=()):
    generator = Generator(seed)
    for _ in range(count):
        if real and generator.chance(0.3):
            part = generator.damaged_schema(generator.random.choice(real))
            schema = {"type": "object", "properties": {"spec": part}}
        else:
            schema = generator.schema_with_rules()
        if generator.chance(0.5):
            schema = _at_the_edge(schema, generator, kubernetes)
        yield v1(schema)


def _at_the_edge(schema, generator, kubernetes):
    """The schema as the values of a map that is just small enough for the budget, or just not.

    If crdtrack's estimate is off by even a little, the server then disagrees on one side.
    """
    copies = 12 if generator.chance(0.1) else 1
    values = schema | {"x-kubernetes-embedded-resource": True}

    def wrapped(size):
        # The copies differ in size, because among equal costs the server names rules at random.
        field = {"type": "object", "additionalProperties": values}
        fields = {f"m{index}": field | {"maxProperties": size + index} for index in range(copies)}
        return {"type": "object", "properties": fields}

    fits, too_many = 0, 2**24
    if judge("admission", v1(wrapped(1)), kubernetes).errors:
        return schema
    while too_many - fits > 1:
        middle = (fits + too_many) // 2
        if judge("admission", v1(wrapped(middle)), kubernetes).errors:
            too_many = middle
        else:
            fits = middle
    return wrapped(generator.random.choice([fits, too_many]))


def compare(cluster, seed, count, real=()):
    """The totals, and each CRD on which the verdicts or the fields differ."""
    kubernetes, totals, disagreements = str(cluster.kubernetes), Counter(), []
    for document in documents(seed, count, kubernetes, real):
        ours = judge("admission", document, kubernetes)
        answer = cluster.dry_run_create(document["apiVersion"], document)
        causes = answer.body.get("details", {}).get("causes", [])
        accepted = answer.status == 201
        same_verdict = ours.outcome is (Outcome.PASS if accepted else Outcome.FAIL)
        same_fields = {one.field for one in ours.errors} == {one.get("field") for one in causes}
        totals.update(
            crds=1,
            refused=not accepted,
            refused_for_cost=any("exceeds budget" in one["message"] for one in causes),
            same_verdict=same_verdict,
            same_fields=same_fields,
            refused_but_passed=not accepted and ours.outcome is Outcome.PASS,
        )
        if not (same_verdict and same_fields):
            disagreements.append(
                {
                    "schema": document["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
                    "ours": [(one.field, one.message) for one in ours.errors],
                    "theirs": [(one.get("field"), one["message"]) for one in causes]
                    or answer.status,
                }
            )
    return totals, disagreements


def main(minor, count, seed):
    shared = Path(os.environ.get("CRDTRACK_TEST_DATA", "../shared"))
    real = real_schemas(shared) if shared.is_dir() else ()
    with tempfile.TemporaryDirectory() as folder, apiserver_of(minor, Path(folder)) as server:
        os.environ["KUBECONFIG"] = str(server.kubeconfig)
        with open_cluster("cluster:") as cluster:
            totals, disagreements = compare(cluster, int(seed), int(count), real)
    for line in (*disagreements, totals):
        sys.stdout.write(json.dumps(line) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
