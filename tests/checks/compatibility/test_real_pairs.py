"""The model-labelled pairs, and real releases."""

import json

from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.schema.eras import newest_serving
from tests.checks.compatibility.comparing import RELEASES, compare, labelled_pairs


def test_every_labelled_pair_gets_its_label_and_a_witness_if_it_has_one(shared):
    pairs = labelled_pairs(shared)
    ours, theirs = {}, {}
    for pair in pairs:
        judgement = compare(
            pair["old"], pair["new"], str(newest_serving(pair["new"]["apiVersion"]))
        )
        has_witness = any(finding.witness for finding in judgement.errors)
        ours[pair["name"]] = (judgement.outcome, bool(judgement.findings), has_witness)
        outcome = "fail" if pair["breaking"] else "pass"
        theirs[pair["name"]] = (outcome, pair["breaking"], "witness" in pair)

    assert len(pairs) == 46
    assert ours == theirs


def test_4_20_breaks_three_crds_of_4_19_and_diff_and_check_agree(payloads):
    old, new = (f"oci:{payloads}:{RELEASES[name]}" for name in ("4.19", "4.20"))

    def run(*arguments):
        result = CliRunner().invoke(main, [*arguments, "--format=json"], catch_exceptions=False)
        assert result.exit_code == 1
        return json.loads(result.stdout)

    changes = run("diff", old, new)["changes"]
    results = run("check", new, "--against", old, "--check=compatibility")["results"]

    errors = {
        (change["crd"].partition(".")[0], change["rule"], change["path"]): change
        for change in changes
        if change["severity"] == "error"
    }
    assert errors.keys() == {
        (result["crd"].partition(".")[0], finding["rule"], finding["path"])
        for result in results
        for finding in result["findings"]
        if finding["severity"] == "error"
    }
    assert {crd for crd, _, _ in errors} == {
        "apiservers",
        "authentications",
        "containerruntimeconfigs",
    }
    assert errors["apiservers", "bound-tightened", "spec.servingCerts.namedCertificates"]["witness"]
    runtime = "spec.containerRuntimeConfig.defaultRuntime"
    assert errors["containerruntimeconfigs", "enum-narrowed", runtime]["witness"]
    claims = errors["authentications", "required-added", "spec.oidcProviders.claimMappings"]
    assert claims["witness"]
    assert {"feature_sets": ["Default"], "profiles": ["ibm-cloud-managed"]} in claims["variants"]
