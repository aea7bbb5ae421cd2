"""Where Red Hat's Bugzilla differs. This follows its clients' source, not recordings."""

from typing import Any

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.faults import Code, Fault
from crdtrack.demo.bugzilla.records import Bug
from crdtrack.demo.bugzilla.values import Params

STORED_FIELDS = ("target_release", "sub_component", "cf_clone_of", "external_bugs")
WRITABLE_FIELDS = ("target_release", "sub_components", "cf_clone_of")
ONLY_IF_ASKED_FOR = ("external_bugs", "sub_components")
GITHUB = "https://github.com/"

_PAGE = 20
_PAGE_WITHOUT_LIMIT = 1000


def page_size(params: Params) -> int:
    """Only `limit=0` is known to lift the cap."""
    return min(values.number(params.get("limit", _PAGE)), _PAGE) or _PAGE_WITHOUT_LIMIT


def set_fields(bug: Bug, product: site.Product, params: Params) -> None:
    if "target_release" in params:
        wanted = values.listed(params["target_release"])
        bug.target_release = {values.one_of(product.milestones, "release", each) for each in wanted}
    if "cf_clone_of" in params:
        bug.cf_clone_of = values.bug_number(params["cf_clone_of"])
    named = values.mapping("sub_components", params.get("sub_components", {}))
    chosen = values.listed(named.get(bug.component))
    known = site.SUB_COMPONENTS.get(bug.component, ())
    if chosen:
        bug.sub_component = values.one_of(known, "sub-component", chosen[0])
    elif not known:
        bug.sub_component = ""
    elif bug.sub_component not in known:
        raise Fault(Code.MISSING_PARAMETER, f"{bug.component} needs a sub-component.")


def add_external_bugs(bug: Bug, params: Params) -> None:
    for each in values.listed(values.required(params, "external_bugs")):
        link = values.mapping("An external bug", each)
        values.one_of([GITHUB], "external tracker", link.get("ext_type_url"))
        bug.external_bugs.add(values.text(values.required(link, "ext_bz_bug_id")))


def view(bug: Bug) -> dict[str, Any]:
    return {
        "component": [bug.component],
        "version": [bug.version],
        "target_release": sorted(bug.target_release),
        "sub_components": {bug.component: [bug.sub_component]} if bug.sub_component else {},
        "cf_clone_of": bug.cf_clone_of,
        "external_bugs": [
            {"type": {"url": GITHUB}, "ext_bz_bug_id": each} for each in sorted(bug.external_bugs)
        ],
    }
