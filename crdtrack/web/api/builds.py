from flask import Response
from pydantic import Field

from crdtrack.model.builds import BuildState
from crdtrack.model.results import Outcome
from crdtrack.reports import builds, results
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Input, PageQuery, ReleaseName, Text, guarded, reply

routes = guarded("builds", "Streams, their builds, and what the checks found in them.")


class BuildQuery(PageQuery):
    release: ReleaseName | None = None
    stream: Text | None = None
    name: Text | None = None
    state: BuildState | None = None


class ResultQuery(Input):
    operator: Text | None = None
    version: Text | None = Field(default=None, description="For a release image, its name.")
    release: ReleaseName | None = None
    stream: Text | None = None
    build: Text | None = None
    crd: Text | None = None
    check: Text | None = None
    outcome: Outcome | None = None
    limit: int = Field(default=100, ge=1, le=1000)
    after: str | None = Field(
        default=None, pattern=results.CURSOR_PATTERN, description="The last page's `next`."
    )


@routes.get("/streams", responses={200: builds.Streams})
def list_streams() -> Response:
    """List streams, with how their polls went"""
    return reply(builds.list_streams(service(), caller()))


@routes.get("/builds", responses={200: builds.Builds})
def list_builds(query: BuildQuery) -> Response:
    """List builds, newest first"""
    return reply(builds.list_builds(service(), caller(), **dict(query)))


@routes.get("/results", responses={200: results.Results})
def list_results(query: ResultQuery) -> Response:
    """List results by operator and version, newest build first"""
    return reply(results.list_results(service(), caller(), **dict(query)))
