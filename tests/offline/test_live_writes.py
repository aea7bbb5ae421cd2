"""Creations, updates and writes to `status` beside live servers, down to their messages."""

import re

import pytest

from crdtrack.checks.expect.expectation import Server
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Crd
from tests.support.api_tests import LiveServer, Refused, minors_at_hand
from tests.support.apiserver import apiserver_of
from tests.support.objects import widget
from tests.support.writes import CHANGES, INVALID, LOOSE, STRICT

pytestmark = pytest.mark.server

BETWEEN = ["1.25", "1.29", "1.30", "1.31", "1.32", "1.33"]
BAD_METADATA = [
    {"name": "A b"},
    {"name": ""},
    {"name": "a", "labels": {"a b": "c"}},
    {"name": "a", "labels": {"a": "b c"}},
    {"name": "a", "annotations": {"A/b/c": ""}},
]


def refusal_of(live, *request):
    try:
        live.call(*request)
    except Refused as refusal:
        return str(refusal)
    return ""


def unordered(message):
    """The server visits an object's fields in any order."""
    subject, _, errors = message.partition(" is invalid: ")
    return subject, sorted(re.split(r", (?=[\w.<>\[\]]*: [A-Z])", errors.strip("[]")))


@pytest.mark.parametrize("minor", minors_at_hand("1.18", "1.34", also=BETWEEN))
def test_each_write_gets_the_answer_of_the_server(minor, tmp_path):
    with apiserver_of(minor, tmp_path) as server, LiveServer(server) as live:
        kubernetes = KubernetesVersion.parse(live.call("GET", "/version")["gitVersion"])
        ours = Server(Crd(STRICT), kubernetes).resources["v1"]
        path, answers = live.collection(STRICT, "v1"), []

        assert live.install(LOOSE) is None
        changes = [(part, *change) for part in ("spec", "status") for change in CHANGES]
        for number, (part, old, _) in enumerate(changes):
            obj = widget(metadata={"name": f"o{number}"}) | {part: old}
            stored = live.call("POST", path, obj)
            if part == "status":
                live.call("PUT", f"{path}/o{number}/status", stored | {"status": old})
        live.change(STRICT)

        invalid = [widget(spec, metadata={"name": "a"}) for spec in INVALID]
        for obj in (*invalid, *(widget(metadata=each) for each in BAD_METADATA)):
            answers.append((obj, ours.create(obj), refusal_of(live, "POST", path, obj)))
            live.delete(f"{live.url}{path}/a")
        for number, (part, old, new) in enumerate(changes):
            stored = live.call("GET", f"{path}/o{number}")
            write, where = (ours.update, "") if part == "spec" else (ours.update_status, "/status")
            said = refusal_of(live, "PUT", f"{path}/o{number}{where}", stored | {part: new})
            answers.append(((part, old, new), write(stored, stored | {part: new}), said))

    assert [sent for sent, written, said in answers if bool(written.errors) != bool(said)] == []
    worded_otherwise = [
        f"{sent}\n  ours:   {written.message}\n  theirs: {said}"
        for sent, written, said in answers
        if all(error.server for error in written.errors)
        and unordered(written.message) != unordered(said)
    ]
    assert not worded_otherwise, "\n".join(worded_otherwise)
