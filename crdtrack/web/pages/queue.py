from flask import render_template

from crdtrack.reports.queue import show_queue
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import asked, asked_number, pages

BUGS_ON_A_PAGE = 200


@pages.get("/bugs")
def queue() -> str:
    release, qa_contact, after = asked("release"), asked("qa_contact"), asked_number("after")
    view = show_queue(service(), caller(), release, qa_contact, after=after, limit=BUGS_ON_A_PAGE)
    return render_template("pages/queue.html", view=view)
