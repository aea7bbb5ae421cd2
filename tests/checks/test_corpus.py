"""Agreement with what real API servers said of the corpus."""

import json
import re
import tarfile

import pytest

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import CHECKS
from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Outcome
from crdtrack.schema.reader import may_hold_crd, read_crds

# The server's words for the causes that concern structure; the rest concern admission.
STRUCTURAL_CAUSE = re.compile(
    r"to be structural|must not be empty (at the root|for specified|if x-kubernetes-embedded)"
    r"|must be object( at the root| if x-kubernetes-embedded.*)?$|must be string$"
    r"|must be specified$|must not be used (at the root|if x-kubernetes-embedded)"
    r"|because it is defined in|must be false if x-kubernetes-int-or-string"
    r"|must be a valid regular expression|in a nested context"
    r"|other than name and generateName|is not supported$"
    r"|must be true or undefined|items must be a schema object"
    r"|cannot set to true, set x-(kubernetes-)?preserve"
)


@pytest.fixture(scope="module")
def files(shared):
    with tarfile.open(shared / "corpus" / "crds.tar.xz") as archive:
        return {
            member.name.rpartition("/")[2]: archive.extractfile(member).read()
            for member in archive
            if member.isfile()
        }


@pytest.fixture(scope="module")
def verdicts(shared, files):
    """Each server's verdict on a file, with ours; ours is None if the file cannot be read."""
    pairs = []
    for record in records(shared, "verdicts.jsonl"):
        crd = read_one(files[record["file"]])
        pairs.append((record, crd and judge("structural", crd, record["server"])))
        if crd and record["on_old_server"]:
            old = {"id": record["id"], "non_structural": None} | record["on_old_server"]
            pairs.append((old, judge("structural", crd, old["server"])))
    return pairs


def records(shared, name):
    return [json.loads(line) for line in (shared / "corpus" / name).read_text().splitlines()]


def read_one(data):
    try:
        (crd,) = read_crds(data, "corpus")
    except BadInput:
        return None
    return crd


def judge(check, crd, server):
    return CHECKS[check].judge(CheckInput(crd, KubernetesVersion.parse(server)))


def is_undecodable(record):
    """Or it has no name, under which a result could be reported."""
    return any(
        cause["field"] == "" or "name or generateName is required" in cause["message"]
        for cause in record["causes"]
    )


def fields(judgement):
    return sorted(finding.field for finding in judgement.errors)


def test_every_file_is_recognised_without_parsing(files):
    assert [name for name, data in files.items() if not may_hold_crd(data)] == []


def test_only_what_the_server_cannot_decode_is_an_error(verdicts):
    ours = {(r["id"], r["server"]) for r, j in verdicts if not j or j.outcome is Outcome.ERROR}
    assert ours == {(r["id"], r["server"]) for r, _ in verdicts if is_undecodable(r)}


def test_accepted_files_have_the_fields_of_the_condition(verdicts):
    accepted = [(record, judgement) for record, judgement in verdicts if record["accepted"]]
    assert {(r["id"], r["server"]): fields(j) for r, j in accepted} == {
        (r["id"], r["server"]): sorted(found["field"] for found in r["non_structural"] or [])
        for r, _ in accepted
    }


def test_rejected_files_have_the_fields_of_the_structural_causes(verdicts):
    disagreements = {}
    for record, judgement in verdicts:
        if record["accepted"] or is_undecodable(record):
            continue
        theirs = {c["field"] for c in record["causes"] if STRUCTURAL_CAUSE.search(c["message"])}
        if record["server"] == "1.18.8":
            theirs.discard("spec.preserveUnknownFields")
        if theirs != set(fields(judgement)):
            disagreements[record["id"], record["server"]] = theirs ^ set(fields(judgement))
    assert disagreements == {
        # Refused for its status subresource, so the server never got to set the condition.
        ("m-1c8eb5a886", "1.18.8"): {"spec.versions[0].schema.openAPIV3Schema.type"},
        # It has no schema, which is a skip whatever else is wrong.
        ("r-9acca0f4c3", "1.34.3"): {"spec.preserveUnknownFields"},
    }


def test_explain_fails_exactly_where_the_description_was_empty(shared, files):
    explained = records(shared, "explain.jsonl")
    ours = {
        r["id"]: judge("explain", read_one(files[r["file"]]), r["server"]).outcome
        for r in explained
    }
    assert ours == {
        r["id"]: Outcome.FAIL if r["root"]["description_empty"] else Outcome.PASS for r in explained
    }
