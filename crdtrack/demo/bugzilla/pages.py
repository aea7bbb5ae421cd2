"""Two read-only pages, showing what an anonymous visitor may see."""

from http import HTTPStatus

from flask import Blueprint, Response, render_template, request

from crdtrack.demo.bugzilla import site
from crdtrack.demo.bugzilla.api import Api
from crdtrack.demo.bugzilla.faults import Code, Fault


def blueprint(api: Api) -> Blueprint:
    pages = Blueprint("pages", __name__, template_folder="templates")

    @pages.get("/")
    def front_page() -> str:
        return render_template("bugs.html", bugs=api.public_bugs()[::-1], site=site)

    @pages.get("/show_bug.cgi")
    def show_bug() -> str:
        bug = api.public_bug(request.args.get("id", ""))
        return render_template("bug.html", bug=bug, comments=bug.comments_for(None))

    @pages.errorhandler(Fault)
    def no_bug(fault: Fault) -> tuple[str, HTTPStatus]:
        status = HTTPStatus.FORBIDDEN if fault.code == Code.PRIVATE_BUG else HTTPStatus.NOT_FOUND
        return render_template("no_bug.html", reason=str(fault)), status

    @pages.after_request
    def load_nothing_else(response: Response) -> Response:
        policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
        response.headers["Content-Security-Policy"] = policy
        return response

    return pages
