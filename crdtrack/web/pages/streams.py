"""The forms that bring a build in without waiting for the schedule."""

from flask import request

from crdtrack.access.store import Outcome
from crdtrack.model.errors import BadInput
from crdtrack.model.text import listing
from crdtrack.scheduler.actions import scan_now, upload_dump
from crdtrack.web.access import LARGEST_DUMP_MIB, caller, service
from crdtrack.web.pages.common import pages
from crdtrack.web.pages.forms import done, form, typed


@pages.app_template_test()
def taking_uploads(stream: str) -> bool:
    settings = service().config.stream(stream)
    return bool(settings and settings.takes_uploads)


@form("/streams/scan")
def scan() -> Outcome:
    build = scan_now(service(), caller(), typed("stream"), typed("build"))
    return done(f"{build.name} is scanned.", "pages.build", build_id=build.id)


@form("/streams/upload", mib=LARGEST_DUMP_MIB)
def upload() -> Outcome:
    dump = request.files.get("dump")
    if not (dump and dump.filename):
        raise BadInput("choose the file to upload")
    builds = upload_dump(service(), caller(), typed("stream"), dump.read(), dump.filename).builds
    message = f"Scanned {listing([each.name for each in builds])}."
    return done(message, "pages.build", build_id=builds[0].id)
