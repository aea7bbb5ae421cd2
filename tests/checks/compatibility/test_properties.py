"""What must hold for any pair of CRDs."""

from copy import deepcopy
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from crdtrack.schema.crd import Crd, to_v1
from tests.checks.compatibility.cases import CASES
from tests.checks.compatibility.comparing import compare, takes_whole
from tests.checks.compatibility.sampling import random_object, random_pair
from tests.support.crds import v1, v1beta1, version

seeds = st.integers(0, 2**32).map(Random)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=6)
    | st.sampled_from(["object", "array", "map", "set", "self", "(", "date", "spec"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["type", "properties", "items", "enum", "rule", "not", "a"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)


def positions(value):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in list(members):
        yield value, key
        if isinstance(member, dict | list):
            yield from positions(member)


def harms(findings):
    """Not every random schema is one that a server would take."""
    return {finding.rule for finding in findings} - {"update-invalid"}


@given(seeds)
def test_a_crd_is_compatible_with_itself(random):
    document, _ = random_pair(random)
    reworded = deepcopy(document)
    # Otherwise equal schemas would not even be walked.
    for holder, key in positions(reworded["spec"]["versions"]):
        if key == "type":
            holder["description"] = "Reworded."

    for judgement in (compare(document, document), compare(document, reworded)):
        assert harms(judgement.findings) == set()


@given(seeds, st.sampled_from([None, False]), st.sampled_from(["1.16", "1.21"]))
def test_a_crd_is_compatible_with_its_v1_form_both_ways(random, preserves, kubernetes):
    schema = Crd(random_pair(random)[0]).versions[0].schema
    document = v1beta1(schema, preserveUnknownFields=preserves, subresources={"status": {}})
    converted = to_v1(Crd(document)).document

    for old, new in ((document, converted), (converted, document)):
        assert harms(compare(old, new, kubernetes).findings) == set()


@given(seeds)
def test_storing_in_a_new_version_can_only_prune_or_demand_and_only_if_it_differs(random):
    served, other = (Crd(side).versions[0].schema for side in random_pair(random))

    def stored_as(schema):
        return v1(versions=[version("v1", served), version("v2", schema, storage=True)])

    assert harms(compare(v1(served), stored_as(served)).findings) == set()
    errors = compare(v1(served), stored_as(other)).errors
    assert harms(errors) <= {"storage-prunes", "storage-demands"}


@given(seeds, json_values)
def test_no_json_value_in_any_position_of_either_side_makes_the_check_raise(random, value):
    for case in random.sample(CASES, 12):
        sides = [deepcopy(case.old), deepcopy(case.new)]
        holder, key = random.choice(list(positions(random.choice(sides))))
        holder[key] = value

        judgement = compare(*sides)

        assert judgement.outcome == "pass" or judgement.findings


@given(seeds)
def test_without_findings_the_new_side_takes_whatever_the_old_side_takes(random):
    for old, new in (random_pair(random) for _ in range(4)):
        findings = compare(old, new).findings
        for witness in filter(None, (finding.witness for finding in findings)):
            assert takes_whole(old, witness)
            assert not takes_whole(new, witness)
        for obj in () if findings else (random_object(random, old) for _ in range(25)):
            assert takes_whole(new, obj) or not takes_whole(old, obj)
