"""Where Red Hat's Bugzilla differs. This follows its clients' source, not recordings."""

from dataclasses import dataclass, field

from crdtrack.demo.bugzilla import editing, site, values, views
from crdtrack.demo.bugzilla.api import KEY_PARAMETERS, Api
from crdtrack.demo.bugzilla.database import Bug, Edit
from crdtrack.demo.bugzilla.search import search
from crdtrack.demo.bugzilla.values import Code, Fault

GITHUB = "https://github.com/"
SUB_COMPONENTS = {"Networking": ("openshift-sdn", "ovn-kubernetes")}

_OWN_FIELDS = ("target_release", "sub_components", "cf_clone_of")
_ONLY_IF_ASKED_FOR = ("external_bugs", "sub_components")
_SENT_AS_LISTS = ("component", "version", "target_milestone")
_PAGE = 20
_PAGE_WITHOUT_LIMIT = 1000


class RedHatApi(Api):
    def __init__(self, clock, setup):
        super().__init__(clock, setup)
        self._upstream_get = self.methods["Bug.get"]
        self.methods |= {
            "Bug.create": _create,
            "Bug.get": self._get,
            "Bug.search": _search,
            "Bug.update": _update,
            "ExternalBugs.add_external_bug": _add_external_bug,
        }

    def api_key(self, params, authorization):
        if any(name in params for name in KEY_PARAMETERS):
            raise Fault(Code.OTHER, "The API key belongs in an Authorization: Bearer header.")
        scheme, _, key = authorization.partition(" ")
        return key if scheme == "Bearer" else ""

    def _get(self, database, caller, params):
        all_fields = _without(params, "include_fields", "exclude_fields")
        whole = self._upstream_get(database, caller, all_fields)
        bugs = [_view(database.bugs[bug["id"]], caller, params) for bug in whole["bugs"]]
        return whole | {"bugs": bugs}


@dataclass
class _Bug(Bug):
    target_release: set[str] = field(default_factory=lambda: {site.NO_MILESTONE})
    sub_component: str = ""
    cf_clone_of: int | None = None
    external_bugs: set[str] = field(default_factory=set)


class _Filing(Edit):
    def new_bug(self):
        bug = _Bug(**vars(super().new_bug()))
        self._drafts[bug.id] = bug
        return bug


def _create(database, caller, params):
    edit = _Filing(database, caller)
    bug = editing.file_bug(edit, _as_upstream(params))
    _set_own_fields(edit, bug, params)
    edit.commit()
    return {"id": bug.id}


def _update(database, caller, params):
    edit = Edit(database, caller)
    bugs = [edit.open(each) for each in values.words(values.required(params, "ids"))]
    for bug in bugs:
        editing.change_bug(edit, bug, _as_upstream(params))
        _set_own_fields(edit, bug, params)
        editing.check_rights(edit, bug)
    changes = {bug.id: edit.changes(bug) for bug in bugs}
    edit.commit()
    return {"bugs": [views.update(bug, changes[bug.id]) for bug in bugs]}


def _as_upstream(params):
    return {
        name: next(iter(values.listed(value)), None) if name in _SENT_AS_LISTS else value
        for name, value in _without(params, *_OWN_FIELDS).items()
    }


def _set_own_fields(edit, bug, params):
    if "target_release" in params:
        releases = edit.site.products[bug.product].milestones
        wanted = values.listed(params["target_release"])
        bug.target_release = {values.one_of(releases, "release", each) for each in wanted}
    if "cf_clone_of" in params:
        bug.cf_clone_of = values.bug_number(params["cf_clone_of"])
    named = values.mapping("sub_components", params.get("sub_components", {}))
    chosen = values.listed(named.get(bug.component))
    known = SUB_COMPONENTS.get(bug.component, ())
    if chosen:
        bug.sub_component = values.one_of(known, "sub-component", chosen[0])
    elif not known:
        bug.sub_component = ""
    elif bug.sub_component not in known:
        raise Fault(Code.MISSING_PARAMETER, f"{bug.component} needs a sub-component.")


def _add_external_bug(database, caller, params):
    edit = Edit(database, caller)
    for bug in map(edit.open, values.words(values.required(params, "bug_ids"))):
        for each in values.listed(values.required(params, "external_bugs")):
            link = values.mapping("An external bug", each)
            values.one_of([GITHUB], "external tracker", link.get("ext_type_url"))
            bug.external_bugs.add(values.text(values.required(link, "ext_bz_bug_id")))
    edit.commit()
    return {}


def _search(database, caller, params):
    found = search(database, caller, params)
    if wanted := {str(each).casefold() for each in values.listed(params.get("target_release"))}:
        found = [bug for bug in found if wanted & set(map(str.casefold, bug.target_release))]
    if "offset" in params:
        values.required(params, "limit")
    # Only `limit=0` is known to lift the cap.
    size = min(values.number(params.get("limit", _PAGE)), _PAGE) or _PAGE_WITHOUT_LIMIT
    page = found[values.number(params.get("offset", 0)) :][:size]
    return {"bugs": [_view(bug, caller, params) for bug in page], "total_matches": len(found)}


def _view(bug, reader, params):
    view = _without(views.bug(bug, reader, {}), "sub_component") | {
        "component": [bug.component],
        "version": [bug.version],
        "sub_components": {bug.component: [bug.sub_component]} if bug.sub_component else {},
        "external_bugs": [
            {"type": {"url": GITHUB}, "ext_bz_bug_id": each} for each in sorted(bug.external_bugs)
        ],
    }
    asked = values.words(params.get("include_fields"))
    unasked = [name for name in _ONLY_IF_ASKED_FOR if name not in asked and "_all" not in asked]
    return views.chosen_fields(_without(view, *unasked), params)


def _without(mapping, *names):
    return {name: value for name, value in mapping.items() if name not in names}
