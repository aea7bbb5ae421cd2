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

from crdtrack.model.errors import Unreachable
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
        # Most of what is generated has a fault, so half is drawn again until it compiles.
        must_compile = generator.chance(0.5)
        schema = _schema(generator, real)
        while must_compile and not _compiles(schema, kubernetes):
            schema = _schema(generator, real)
        if generator.chance(0.5):
            schema = _at_the_edge(schema, generator, kubernetes)
        yield v1(schema)


def _schema(generator, real):
    if real and generator.chance(0.3):
        part = generator.damaged_schema(generator.random.choice(real))
        return {"type": "object", "properties": {"spec": part}}
    return generator.schema_with_rules()


def _compiles(schema, kubernetes):
    return all("cost" in one.rule for one in judge("admission", v1(schema), kubernetes).errors)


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


def _answer(cluster, document):
    """Whether the server accepts the CRD, and its causes. A few rules make it drop the request."""
    try:
        answer = cluster.dry_run_create(document["apiVersion"], document)
    except Unreachable:
        assert cluster.get("/version").status == 200
        return False, []
    return answer.status == 201, answer.body.get("details", {}).get("causes", [])


def compare(cluster, seed, count, real=()):
    """The totals, and each CRD on which the verdicts or the fields differ."""
    kubernetes, totals, disagreements = str(cluster.kubernetes), Counter(), []
    for document in documents(seed, count, kubernetes, real):
        ours = judge("admission", document, kubernetes)
        accepted, causes = _answer(cluster, document)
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
                    "theirs": [(one.get("field"), one["message"]) for one in causes],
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
