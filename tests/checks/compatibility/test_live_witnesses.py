"""Real API servers confirm each witness: the old CRD stores it whole, and the new one does not."""

from contextlib import closing

import pytest

from tests.checks.compatibility.cases import CASES, Case
from tests.checks.compatibility.comparing import compare, labelled_pairs, release_findings
from tests.checks.compatibility.live import Claim, Client
from tests.checks.compatibility.test_witnesses import TIGHTENED
from tests.support.apiserver import apiserver_of

pytestmark = pytest.mark.server


@pytest.fixture(scope="module", params=["1.34", "1.18"])
def minor(request):
    return request.param


@pytest.fixture(scope="module")
def client(minor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("apiserver")
    with apiserver_of(minor, folder) as server, closing(Client(server)) as connected:
        yield connected


def claims_of(cases, minor):
    return [
        Claim(case.name, case.old, case.new, finding.witness)
        for case in cases
        if case.kubernetes == minor
        for finding in compare(case.old, case.new, minor).findings
        if finding.witness
    ]


def refuted(client, claims):
    assert claims
    return [
        (claim.name, before, after)
        for claim, (before, after) in zip(claims, client.fates(claims), strict=True)
        if before != "whole" or after == "whole"
    ]


def test_the_server_confirms_the_witnesses_of_the_samples(client, minor):
    assert refuted(client, claims_of(CASES + TIGHTENED, minor)) == []


def test_the_server_confirms_the_witnesses_of_the_labelled_pairs(client, minor, shared):
    cases = [Case(pair["name"], pair["old"], pair["new"], []) for pair in labelled_pairs(shared)]

    assert refuted(client, claims_of(cases, minor)) == []


def test_the_server_confirms_the_witnesses_between_real_releases(client, minor, payloads):
    releases = ("4.19", "4.20") if minor == "1.34" else ("4.2", "4.3")
    claims = [
        Claim(f"{new.name} {finding.path}", old.document, new.document, finding.witness)
        for old, new, finding in release_findings(payloads, *releases)
        if finding.witness and finding.severity == "error"
    ]

    assert refuted(client, claims) == []
