from flask import redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from crdtrack.reports import search as reports
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import asked, pages


@pages.get("/search")
def search() -> ResponseReturnValue:
    text = asked("q") or ""
    hits = reports.search(service(), caller(), text)
    if place := _only_place(text, hits):
        return redirect(place)
    return render_template("pages/search.html", hits=hits, text=text)


def _only_place(text: str, hits: reports.Hits) -> str | None:
    """A bug's number, or a name that one build or advisory has, leads straight there."""
    if hits.bug:
        return url_for("pages.bug", bug_id=hits.bug.id)
    named = [url_for("pages.build", build_id=each.id) for each in hits.builds if each.name == text]
    named += [url_for("pages.advisory", name=name) for name in hits.advisories if name == text]
    return named[0] if len(named) == 1 else None
