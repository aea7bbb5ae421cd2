"""A comparison with `--declared` must not exit 0 with nothing compared."""

from crdtrack.model.results import Outcome
from crdtrack.offline.loaded import Loaded
from crdtrack.offline.request import FIDELITY, Request
from crdtrack.offline.results import NOT_COMPARED, Result, not_judged
from crdtrack.offline.wording import listing


def require_a_comparison(results: list[Result], declared: Loaded, request: Request) -> list[Result]:
    """A CRD that is not declared is a skip only beside one that is, and unless `--crd` names it."""
    names = sorted({each.crd.name for each in declared.crds})
    if not names:
        return results  # What could not be read of them is an error already.
    has_match = any(result.check == FIDELITY and result.crd in names for result in results)
    if has_match and not request.crds:
        return results
    undeclared = not_judged(
        NOT_COMPARED, f"It was not compared: --declared holds only {listing(names)}."
    )
    results = [
        result._replace(judgement=undeclared)
        if result.check == FIDELITY and result.outcome is Outcome.SKIP and result.crd not in names
        else result
        for result in results
    ]
    is_said = any(r.check in (FIDELITY, None) and r.outcome is Outcome.ERROR for r in results)
    if has_match or is_said:
        return results
    unused = not_judged(NOT_COMPARED, "It was not compared: the targets have no installed copy.")
    return [*results, Result.of_crd(declared.crds[0], FIDELITY, unused, None)]
