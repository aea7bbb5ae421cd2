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
def judged(shared, files):
    """For each check, each server's verdict on a file with ours, or None if it cannot be read."""
    pairs = {"structural": [], "admission": []}
    for record in records(shared, "verdicts.jsonl"):
        crd = read_one(files[record["file"]])
        theirs = [record]
        if crd and record["on_old_server"]:
            same = {"id": record["id"], "non_structural": None}
            theirs.append(same | record["on_old_server"])
        for verdict in theirs:
            for check, listed in pairs.items():
                listed.append((verdict, crd and judge(check, crd, verdict["server"])))
    return pairs


@pytest.fixture
def verdicts(judged):
    return judged["structural"]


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


def test_admission_gives_the_servers_verdict(judged):
    judgements = judged["admission"]
    ours = {(r["id"], r["server"]): bool(j) and j.outcome is Outcome.PASS for r, j in judgements}
    assert ours == {(r["id"], r["server"]): r["accepted"] for r, _ in judgements}


def test_admission_gives_the_fields_of_all_the_servers_causes(judged):
    decoded = [(r, j) for r, j in judged["admission"] if not is_undecodable(r)]
    assert {(r["id"], r["server"]): set(fields(j)) for r, j in decoded} == {
        (r["id"], r["server"]): {cause["field"] for cause in r["causes"]} for r, _ in decoded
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
