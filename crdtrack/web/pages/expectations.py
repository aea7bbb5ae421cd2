"""Expectations and OpenShift's test suites: pasting, listing and removing them."""

from flask import render_template

from crdtrack.access.store import Outcome
from crdtrack.checks.expect import collect_expectations
from crdtrack.history.actions import add_expectations, remove_expectation
from crdtrack.history.views.results import list_expectations, show_expectation
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.text import listing
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import pages
from crdtrack.web.pages.forms import LONGEST_PASTE, confirm, done, form, typed


@pages.get("/expectations")
def expectations() -> str:
    stored = list_expectations(service(), caller()).expectations
    return render_template("pages/expectations.html", rows=[e for e in stored if not e.suite])


@pages.get("/expectations/<name>")
def expectation(name: str) -> str:
    view = show_expectation(service(), caller(), name)
    tests = list_expectations(service(), caller(), [view.name]).expectations[1:]
    return render_template("pages/expectation.html", view=view, tests=tests)


@form("/expectations")
def paste_expectations() -> Outcome:
    """From a bug's page, it leads back to that bug's link form, which then names the first."""
    text, bug = typed("text", LONGEST_PASTE), typed("bug") and service().parse_bug(typed("bug"))
    new = collect_expectations([[ManifestFile("the pasted text", text.encode())]])
    documents = {each.name: each.document for each in new}
    stored = list_expectations(service(), caller(), documents).expectations
    if differing := [e for e in stored if not e.suite and e.document != documents[e.name]]:
        points = [
            f"`{each.name}` exists and differs. {each.author} stored it" for each in differing
        ]
        points.append("Bugs that are linked to it will be judged by the new one")
        confirm("Replace what is stored?", "Replace", points=points)
    added = add_expectations(service(), caller(), new, replace=bool(differing)).expectations
    message = f"Stored {listing(list(documents))}, and ran it over the builds."
    if bug:
        choice = {"crd": added[0].crd, "check": added[0].check, "_anchor": "link"}
        return done(f"{message} Now link the bug to it.", "pages.bug", bug_id=bug, **choice)
    if len(new) == 1:
        return done(message, "pages.expectation", name=new[0].name)
    return done(message, "pages.expectations")


@form("/expectations/<name>/remove")
def discard_expectation(name: str) -> Outcome:
    points = ["Its results and failures go with it. To get them back, paste it again"]
    confirm(f"Remove `{name}`?", "Remove it", points=points)
    remove_expectation(service(), caller(), name)
    return done(f"{name} is removed.", "pages.expectations")
