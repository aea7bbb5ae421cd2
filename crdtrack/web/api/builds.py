from flask import Response, request
from pydantic import Field

from crdtrack.actions import builds as actions
from crdtrack.model.builds import BuildState
from crdtrack.model.results import Outcome
from crdtrack.reports import build_details, builds, results
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    NEXT,
    Id,
    Input,
    PageQuery,
    ReleaseName,
    Text,
    TextPageQuery,
    guarded,
    reply,
)
from crdtrack.web.bodies import body_limit

_ANY_BYTES = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}

routes = guarded("builds", "Streams, their builds, and what the checks found in them.")


class StreamQuery(Input):
    release: ReleaseName | None = None


class BuildQuery(PageQuery):
    release: ReleaseName | None = None
    stream: Text | None = None
    name: Text | None = None
    state: BuildState | None = None


class BuildPath(Input):
    build: Id


class BuildDetailQuery(Input):
    operator: Text | None = None
    crd: Text | None = Field(default=None, description="Also lists this CRD's warnings.")


class ResultQuery(TextPageQuery):
    operator: Text | None = None
    version: Text | None = Field(default=None, description="For a release image, its name.")
    release: ReleaseName | None = None
    stream: Text | None = None
    build: Text | None = None
    crd: Text | None = None
    check: Text | None = None
    outcome: Outcome | None = None
    after: str | None = Field(default=None, pattern=results.CURSOR_PATTERN, description=NEXT)


class StreamPath(Input):
    stream: Text


class NamedBuildPath(StreamPath):
    build: Text


class BuildToScan(Input):
    build: Text = Field(description="Its name in the stream, such as its tag.")


class DumpQuery(Input):
    name: Text = Field(default="dump", description="The file's name, for messages and evidence.")


@routes.get("/streams", responses={200: builds.Streams})
def list_streams(query: StreamQuery) -> Response:
    """List streams, with how their polls went"""
    return reply(builds.list_streams(service(), caller(), **dict(query)))


@routes.post("/streams/<stream>/scans", responses={200: builds.BuildView})
def scan_now(path: StreamPath, body: BuildToScan) -> Response:
    """Scan a build now

    Polls the stream, and answers once the build is scanned. Needs the qe role.
    """
    return reply(actions.scan_now(service(), caller(), path.stream, body.build))


@routes.post(
    "/streams/<stream>/dumps",
    responses={201: builds.Builds},
    openapi_extensions={"requestBody": _ANY_BYTES},
)
@body_limit(mib=64)
def upload_dump(path: StreamPath, query: DumpQuery) -> Response:
    """Add a cluster's dump as a build

    The body is `oc get -o yaml` output, or an archive of a must-gather. Needs the qe role.
    """
    data = request.get_data()
    return reply(actions.upload_dump(service(), caller(), path.stream, data, query.name), 201)


@routes.delete("/streams/<stream>/builds/<build>", responses={200: builds.Builds})
def discard_build(path: NamedBuildPath) -> Response:
    """Take a build that does not belong out of a stream's history

    It returns with the next poll if the stream still lists it. Needs the admin role.
    """
    return reply(actions.discard_build(service(), caller(), path.stream, path.build))


@routes.get("/builds", responses={200: builds.Builds})
def list_builds(query: BuildQuery) -> Response:
    """List builds, newest first"""
    return reply(builds.list_builds(service(), caller(), **dict(query)))


@routes.get("/builds/<int:build>", responses={200: build_details.BuildDetail})
def show_build(path: BuildPath, query: BuildDetailQuery) -> Response:
    """Show a build, its CRDs' results, and what changed since the one before"""
    return reply(build_details.show_build(service(), caller(), path.build, **dict(query)))


@routes.get("/results", responses={200: results.Results})
def list_results(query: ResultQuery) -> Response:
    """List results by operator and version, newest build first"""
    return reply(results.list_results(service(), caller(), **dict(query)))
