from flask import Response
from pydantic import Field

from crdtrack.reports import overview, releases, search, timelines
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import After, FailurePath, Input, Text, guarded, reply

routes = guarded("dashboards", "What the pages show.")


class ReleasePath(Input):
    product: Text
    release: Text = Field(description="Such as `4.3`.")


class ReleaseQuery(Input):
    stream: Text | None = None
    after: After = 0


class SearchQuery(Input):
    q: Text = Field(description="A bug's number or URL, or a part of a name.")


@routes.get("/overview", responses={200: overview.Overview})
def show_overview() -> Response:
    """Show each release's streams, regressions, ON_QA count and advisories"""
    return reply(overview.show_overview(service(), caller()))


@routes.get("/releases/<product>/<release>", responses={200: releases.ReleaseView})
def show_release(path: ReleasePath, query: ReleaseQuery) -> Response:
    """Show a release's operators by recent builds, and its failures over time

    With one `stream`, pages go back through its builds.
    """
    release = f"{path.product}/{path.release}"
    return reply(releases.show_release(service(), caller(), release, **dict(query)))


@routes.get("/failures/<int:failure>/timeline", responses={200: timelines.TimelineView})
def show_timeline(path: FailurePath) -> Response:
    """Show a failure's runs in each stream, and the diff from last good to first bad"""
    return reply(timelines.show_timeline(service(), caller(), path.failure))


@routes.get("/search", responses={200: search.Hits})
def search_all(query: SearchQuery) -> Response:
    """Find a bug, CRD, operator, build or advisory"""
    return reply(search.search(service(), caller(), query.q))
