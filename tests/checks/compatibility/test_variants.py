"""Files split and merge between releases, so each feature set and profile is compared."""

from crdtrack.model.results import Variant
from crdtrack.schema.crd import Crd
from tests.checks.compatibility.comparing import compare, summary
from tests.support.crds import NAME, field, root, v1

REMOVED = "field-removed spec.a +witness"


def crd(fields, feature_sets=None, *profiles):
    annotations = {f"include.release.openshift.io/{name}": "true" for name in profiles}
    if feature_sets:
        annotations["release.openshift.io/feature-set"] = feature_sets
    return v1(root({name: field() for name in fields}), annotations=annotations)


def test_a_crd_without_an_old_side_is_skipped_as_new():
    for references in ([], [crd("a", "TechPreviewNoUpgrade")]):
        judgement = compare(references, crd("", "Default"))

        assert (judgement.outcome, judgement.findings[0].rule) == ("skip", "new-crd")


def test_a_file_is_compared_only_with_those_that_it_overlaps():
    old = [crd("", "Default"), crd("a", "TechPreviewNoUpgrade")]

    assert summary(compare(old, crd("", "Default"))) == []


def test_a_merged_file_says_in_which_profile_it_breaks():
    old = [crd("a", "Default", "hosted"), crd("", "Default", "standalone")]

    judgement = compare(old, crd("", "Default", "hosted", "standalone"))

    assert summary(judgement) == [f"error {REMOVED}"]
    assert judgement.findings[0].message.startswith("In Default on hosted: The field was removed")


def test_a_break_against_every_old_file_is_one_finding_that_names_no_place():
    old = [crd("a", "Default"), crd("a", "TechPreviewNoUpgrade")]

    (finding,) = compare(old, crd("")).findings

    assert (finding.severity, finding.message[:9]) == ("error", "The field")


def test_a_split_file_is_compared_with_the_whole_that_it_came_from():
    (finding,) = compare(crd("a"), crd("", "Default", "hosted")).findings

    assert (finding.severity, finding.message[:9]) == ("error", "The field")


def test_a_break_only_where_clusters_cannot_upgrade_is_a_warning():
    old = [crd("", "Default"), crd("a", "TechPreviewNoUpgrade"), crd("a", "CustomNoUpgrade")]

    judgement = compare(old, crd(""))

    assert (judgement.outcome, summary(judgement)) == ("pass", [f"warning {REMOVED}"])
    message = judgement.findings[0].message
    assert message.startswith("In CustomNoUpgrade, TechPreviewNoUpgrade: ")
    assert message.endswith("such clusters cannot upgrade.")


def test_the_order_of_the_old_files_does_not_matter():
    old = [crd("ab", "Default"), crd("cb", "OKD"), crd("d", "DevPreviewNoUpgrade")]

    assert compare(old, crd("")) == compare(old[::-1], crd(""))


def test_a_crd_that_is_gone_fails_with_an_object_that_it_took():
    judgement = compare(crd("a"), Crd.absent(NAME, Variant()))

    assert summary(judgement) == ["error crd-removed +witness"]
    assert judgement.findings[0].witness["kind"] == "Widget"
    assert not judgement.complete


def test_a_crd_that_is_gone_only_where_clusters_cannot_upgrade_is_a_warning():
    gone = Crd.absent(NAME, Variant(("TechPreviewNoUpgrade",)))

    assert summary(compare(crd("a"), gone)) == ["warning crd-removed +witness"]
