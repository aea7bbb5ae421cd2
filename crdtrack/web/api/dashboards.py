"""What the pages show: the overview, releases, operators, timelines and search."""

from flask import Response
from pydantic import Field

from crdtrack.dashboards import operators, overview, releases, search, timelines
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    After,
    FailurePath,
    Input,
    ReleaseName,
    Text,
    TextPageQuery,
    guarded,
    reply,
)

dashboard_routes = guarded("dashboards", "What the pages show.")


class ReleasePath(Input):
    product: Text
    release: Text = Field(description="Such as `4.3`.")


class ReleaseQuery(Input):
    stream: Text | None = None
    after: After = 0


class SearchQuery(Input):
    q: Text = Field(description="A bug, a pull request's URL, or a part of a name.")


@dashboard_routes.get("/overview", responses={200: overview.Overview})
def show_overview() -> Response:
    """Show each release's streams, regressions, ON_QA count and advisories"""
    return reply(overview.show_overview(service(), caller()))


@dashboard_routes.get("/releases/<product>/<release>", responses={200: releases.ReleaseView})
def show_release(path: ReleasePath, query: ReleaseQuery) -> Response:
    """Show a release's operators by recent builds, and its failures over time

    With one `stream`, pages go back through its builds.
    """
    release = f"{path.product}/{path.release}"
    return reply(releases.show_release(service(), caller(), release, **dict(query)))


@dashboard_routes.get("/failures/<int:failure>/timeline", responses={200: timelines.TimelineView})
def show_timeline(path: FailurePath) -> Response:
    """Show a failure's runs in each stream, and the diff from last good to first bad"""
    return reply(timelines.show_timeline(service(), caller(), path.failure))


@dashboard_routes.get("/search", responses={200: search.Hits})
def search_all(query: SearchQuery) -> Response:
    """Find a bug, CRD, operator, build or advisory"""
    return reply(search.search(service(), caller(), query.q))


operator_routes = guarded("operators", "Who owns the CRDs, and their results by version.")


class OperatorsQuery(TextPageQuery):
    release: ReleaseName | None = None


class OperatorPath(Input):
    operator: Text


class OperatorQuery(Input):
    release: ReleaseName | None = None
    stream: Text | None = None
    after: After = 0


@operator_routes.get("/operators", responses={200: operators.Operators})
def list_operators(query: OperatorsQuery) -> Response:
    """List the operators in each stream's newest build"""
    return reply(operators.list_operators(service(), caller(), **dict(query)))


@operator_routes.get("/operators/<operator>", responses={200: operators.OperatorView})
def show_operator(path: OperatorPath, query: OperatorQuery) -> Response:
    """Show an operator's results by version

    In each stream's recent builds. With one `stream`, pages go back through its builds.
    """
    return reply(operators.show_operator(service(), caller(), path.operator, **dict(query)))
