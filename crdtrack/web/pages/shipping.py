"""Advisories, waivers and backports, with their forms."""

from functools import partial
from typing import Any

from flask import render_template, request

from crdtrack.access.store import Outcome
from crdtrack.advisories.actions.advisories import (
    create_advisory,
    edit_advisory,
    import_advisory,
    list_unattached_afresh,
    show_readiness_afresh,
)
from crdtrack.advisories.actions.waivers import attest, revoke_waiver, waive, withdraw_attestation
from crdtrack.advisories.policy.values import AdvisoryState, Readiness, ReasonType, term
from crdtrack.advisories.views import (
    AdvisoryView,
    builds_to_pin,
    count_advisories,
    list_advisories,
    list_unattached,
    list_waivers,
    show_advisory,
    show_readiness,
)
from crdtrack.backports.actions import (
    create_clone,
    decline_backport,
    reconsider_backport,
    show_family_afresh,
)
from crdtrack.backports.policy import BackportState
from crdtrack.backports.views import list_families, show_family
from crdtrack.dashboards.failures import failures_of
from crdtrack.model.bugs import BugId
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.history import Subject
from crdtrack.model.releases import Release
from crdtrack.model.text import count, listing
from crdtrack.sources.advisories import parse_advisory
from crdtrack.trackers.base import Site
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, pages, writing_is_on
from crdtrack.web.pages.filters import asked, asked_bug, asked_choice, asked_number, page_of
from crdtrack.web.pages.forms import (
    LONGEST_PASTE,
    done,
    file_asking_first,
    form,
    ticked,
    typed,
    typed_bugs,
    typed_day,
)

ADVISORIES_ON_A_PAGE = 100
WAIVERS_ON_A_PAGE = 50
FAMILIES_ON_A_PAGE = 25
_ADVISORY = f"/advisories/<{ID}:advisory_id>"


@pages.get("/advisories")
def advisories() -> str:
    state = asked_choice("state", AdvisoryState) or AdvisoryState.OPEN
    release, readiness, bug = (
        asked("release"),
        asked_choice("readiness", Readiness),
        asked_bug("bug"),
    )
    view = list_advisories(
        service(),
        caller(),
        release=release,
        state=state,
        readiness=readiness,
        bug=bug,
        after=asked_number("after"),
        limit=ADVISORIES_ON_A_PAGE,
        newest_first=True,
    )
    return render_template(
        "pages/advisories.html",
        view=view,
        state=state,
        states=list(AdvisoryState),
        counts=count_advisories(service(), release, readiness, bug),
        release=release,
        site=_site_of(release) if release else None,
        unattached=list_unattached(service(), caller(), release).bugs if release else [],
    )


def _site_of(release: str) -> Site | None:
    with service().database.read() as tx:
        product = service().config.products.get(service().release(tx, release).product)
    return service().sites[product.tracker] if product else None


@form("/advisories/create")
def create() -> Outcome:
    view = create_advisory(
        service(),
        caller(),
        typed("name"),
        typed("release"),
        typed_bugs(),
        find_bugs=bool(typed("find_bugs")),
        operators=_typed_operators(),
    )
    return _go_to(view, f"{view.name} is created, with {count(len(view.bugs), 'bug')}.")


@form("/advisories/import")
def import_erratum() -> Outcome:
    """From the request's own bytes. The file's name only serves in messages."""
    upload, pasted = request.files.get("file"), typed("text", LONGEST_PASTE)
    if bool(upload) == bool(pasted):
        raise BadInput("either choose a file or paste its text")
    source = str(upload.filename) if upload else "the text"
    document = parse_advisory(upload.read() if upload else pasted.encode(), source)
    release, name = typed("release") or None, typed("name") or None
    view = import_advisory(service(), caller(), document, release, source, name)
    return _go_to(view, f"{view.name} is imported, with {count(len(view.bugs), 'bug')}.")


@form("/advisories/unattached")
def find_unattached() -> Outcome:
    bugs = list_unattached_afresh(service(), caller(), typed("release")).bugs
    return done(f"Verified, and in no advisory: {count(len(bugs), 'bug')}.")


@pages.get("/advisories/<path:name>")
def advisory(name: str) -> str:
    tried, unknown_build = request.args.get("build", "").strip() or None, None
    try:
        view = show_readiness(service(), caller(), name, tried)
    except NotFound as error:  # If the advisory is what is missing, this raises it again.
        view, tried, unknown_build = show_readiness(service(), caller(), name), None, str(error)
    subjects = {Subject(each.crd, each.check) for each in view.reasons if each.crd and each.check}
    subjects |= {Subject(each.crd, each.check) for each in view.waived}
    subjects |= {Subject(each.crd, each.check) for each in view.old_failures}
    failures = {
        (each.crd, each.check): each.id
        for each in failures_of(service(), caller(), subjects)
        if (each.product, each.release) == (view.advisory.product, view.advisory.release)
    }
    release = f"{view.advisory.product}/{view.advisory.release}"
    return render_template(
        "pages/advisory.html",
        view=view,
        release=release,
        failures=failures,
        tried=tried,
        unknown_build=unknown_build,
        pinnable=builds_to_pin(service(), release),
    )


@form(f"{_ADVISORY}/read")
def read_advisory(advisory_id: int) -> Outcome:
    view = show_readiness_afresh(service(), caller(), str(advisory_id))
    for reason in view.reasons:
        if reason.type in (ReasonType.BUGZILLA_UNREADABLE, ReasonType.JIRA_UNREADABLE):
            raise Unreachable(reason.message)
    return done(f"Its bugs are as {view.tracker} has them now.")


@form(f"{_ADVISORY}/attach")
def attach_bugs(advisory_id: int) -> Outcome:
    bugs, find_bugs = typed_bugs(), bool(typed("find_bugs"))
    if not (bugs or find_bugs):
        raise BadInput("choose at least one bug")
    before = show_advisory(service(), caller(), str(advisory_id))
    after = _edit(advisory_id, add_bugs=bugs, find_bugs=find_bugs)
    added = listing([str(bug) for bug in after.bugs if bug not in before.bugs])
    return done(f"Attached: {added}." if added else "There was no new bug to attach.")


@form(f"{_ADVISORY}/bugs/<bug:bug_id>/remove")
def remove_bug(advisory_id: int, bug_id: BugId) -> Outcome:
    view = _edit(advisory_id, remove_bugs=[bug_id])
    return done(f"Bug {bug_id} is no longer in {view.name}.")


@form(f"{_ADVISORY}/bugs/<bug:bug_id>/attest")
def attest_bug(advisory_id: int, bug_id: BugId) -> Outcome:
    attest(service(), caller(), str(advisory_id), bug_id, typed("reason"), typed_day("until"))
    return done(f"Bug {bug_id} is attested.")


@form(f"{_ADVISORY}/bugs/<bug:bug_id>/unattest")
def unattest_bug(advisory_id: int, bug_id: BugId) -> Outcome:
    withdraw_attestation(service(), caller(), str(advisory_id), bug_id)
    return done(f"The attestation of bug {bug_id} is withdrawn.")


@form(f"{_ADVISORY}/pin")
def pin(advisory_id: int) -> Outcome:
    if not typed("build"):
        raise BadInput("choose a build")
    view = _edit(advisory_id, build=typed("build"))
    return _go_to(view, f"Its candidate is pinned to {view.pinned}.")


@form(f"{_ADVISORY}/unpin")
def unpin(advisory_id: int) -> Outcome:
    return _go_to(_edit(advisory_id, unpin=True), "It follows the newest accepted build again.")


@form(f"{_ADVISORY}/edit")
def edit(advisory_id: int) -> Outcome:
    changes = {"name": typed("name"), "release": typed("release"), "operators": _typed_operators()}
    return _go_to(_edit(advisory_id, **changes), "The advisory is changed.")


@form(f"{_ADVISORY}/drop")
def drop(advisory_id: int) -> Outcome:
    return done(f"{_edit(advisory_id, dropped=True).name} is dropped.")


@form(f"{_ADVISORY}/restore")
def restore(advisory_id: int) -> Outcome:
    return done(f"{_edit(advisory_id, dropped=False).name} is open again.")


@form(f"{_ADVISORY}/reopen")
def reopen(advisory_id: int) -> Outcome:
    return done(f"{_edit(advisory_id, reopen=True).name} is open again.")


def _edit(advisory_id: int, **changes: Any) -> AdvisoryView:
    return edit_advisory(service(), caller(), str(advisory_id), **changes)


def _go_to(view: AdvisoryView, message: str) -> Outcome:
    return done(message, "pages.advisory", name=view.name)


def _typed_operators() -> list[str]:
    return [name for name in typed("operators").split(",") if name.strip()]


@pages.get("/waivers")
def waivers() -> str:
    view = list_waivers(
        service(),
        caller(),
        release=asked("release"),
        crd=asked("crd"),
        check=asked("check"),
        active=asked("all") is None,
        after=asked_number("after"),
        limit=WAIVERS_ON_A_PAGE,
    )
    return render_template("pages/waivers.html", view=view)


@form("/waivers/give")
def give_waiver() -> Outcome:
    causes = [cause for each in ticked("cause") if (cause := each.strip())]
    if typed("by") == "cause" and not causes:  # Or it would cover every finding.
        raise BadInput("tick at least one finding")
    waiver = waive(
        service(),
        caller(),
        typed("release"),
        None if typed("every_crd") else typed("crd") or None,
        typed("check") or None,
        typed("reason"),
        typed_day("until"),
        causes,
        typed("path") or None,
    )
    others = f", with {count(len(waiver.given_with), 'other failure')}" if waiver.given_with else ""
    holds = term(waiver.expires_at, waiver.check)
    return done(f"Waived {holds}: {waiver.check} on {waiver.crd}{others}.")


@form(f"/waivers/<{ID}:waiver>/revoke")
def revoke(waiver: int) -> Outcome:
    revoke_waiver(service(), caller(), waiver)
    return done("The waiver is revoked.")


@pages.get("/backports")
def backports() -> str:
    only: dict[str, Any] = {name: asked(name) for name in ("release", "operator", "assignee")}
    only["state"] = asked_choice("state", BackportState)
    listed = partial(list_families, service(), caller(), **only)
    if asked("gaps_only"):  # These are few, so they can be judged, ordered and counted whole.
        hazards_first = sorted(listed(gaps_only=True).families, key=lambda f: not f.upgrade_hazard)
        part = page_of(hazards_first, FAMILIES_ON_A_PAGE)
        families, onward = part.rows, None
    else:
        view = listed(after=asked_bug("after"), limit=FAMILIES_ON_A_PAGE)
        part, families, onward = None, view.families, view.next
    # Two products may each have a release of one number.
    rows = [
        (
            family,
            {Release.of(each.product, each.release): each for each in family.releases.values()},
        )
        for family in families
    ]
    shown = {release for _, cells in rows for release in cells if release}
    columns = service().config.succession.in_order(shown)
    return render_template(
        "pages/backports.html",
        part=part,
        onward=onward,
        rows=rows,
        columns=columns,
        only=only,
    )


@pages.get("/backports/<bug:bug_id>")
def family(bug_id: BugId) -> str:
    view, site = show_family(service(), caller(), bug_id), service().site_of(bug_id)
    return render_template("pages/family.html", view=view, site=site, writes=writing_is_on(site))


@form("/backports/<bug:bug_id>/read")
def read_family(bug_id: BugId) -> Outcome:
    if note := show_family_afresh(service(), caller(), bug_id).note:
        raise Unreachable(note)
    return done(f"Its bugs are as {service().site_of(bug_id).title} has them now.")


@form("/backports/<bug:bug_id>/clone")
def clone(bug_id: BugId) -> Outcome:
    file = partial(create_clone, service(), caller(), bug_id, typed("release"))
    return done(f"Bug {file_asking_first('clone', file)} is filed.")


@form("/backports/<bug:bug_id>/decline")
def decline(bug_id: BugId) -> Outcome:
    decline_backport(service(), caller(), bug_id, typed("release"), typed("reason"))
    return done("The backport is declined.")


@form("/backports/<bug:bug_id>/reconsider")
def reconsider(bug_id: BugId) -> Outcome:
    reconsider_backport(service(), caller(), bug_id, typed("release"))
    return done("The decline is taken back.")
