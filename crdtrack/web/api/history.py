"""Streams, builds, results and expectations."""

from typing import Any

from flask import Response, request
from pydantic import Field, RootModel, StrictBool

from crdtrack.checks.expect import expectation_of
from crdtrack.history import actions as history_actions
from crdtrack.history.views import builds as build_views
from crdtrack.history.views import results as result_views
from crdtrack.model.builds import BuildState
from crdtrack.model.results import Outcome
from crdtrack.scheduler import actions as scheduler_actions
from crdtrack.web.access import LARGEST_DUMP_MIB, body_limit, caller, service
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

_ANY_BYTES = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
build_routes = guarded("builds", "Streams, their builds, and what the checks found in them.")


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
    after: str | None = Field(default=None, pattern=result_views.CURSOR_PATTERN, description=NEXT)


class StreamPath(Input):
    stream: Text


class NamedBuildPath(StreamPath):
    build: Text


class BuildToScan(Input):
    build: Text = Field(description="Its name in the stream, such as its tag.")


class DumpQuery(Input):
    name: Text = Field(default="dump", description="The file's name, for messages and evidence.")


@build_routes.get("/streams", responses={200: build_views.Streams})
def list_streams(query: StreamQuery) -> Response:
    """List streams, with how their polls went"""
    return reply(build_views.list_streams(service(), caller(), **dict(query)))


@build_routes.post("/streams/<stream>/scans", responses={200: build_views.BuildView})
def scan_now(path: StreamPath, body: BuildToScan) -> Response:
    """Scan a build now

    Polls the stream, and answers once the build is scanned. Needs the qe role.
    """
    return reply(scheduler_actions.scan_now(service(), caller(), path.stream, body.build))


@build_routes.post(
    "/streams/<stream>/dumps",
    responses={201: build_views.Builds},
    openapi_extensions={"requestBody": _ANY_BYTES},
)
@body_limit(mib=LARGEST_DUMP_MIB)
def upload_dump(path: StreamPath, query: DumpQuery) -> Response:
    """Add a cluster's dump as a build

    The body is `oc get -o yaml` output, or an archive of a must-gather. Needs the qe role.
    """
    data = request.get_data()
    return reply(
        scheduler_actions.upload_dump(service(), caller(), path.stream, data, query.name), 201
    )


@build_routes.delete("/streams/<stream>/builds/<path:build>", responses={200: build_views.Builds})
def discard_build(path: NamedBuildPath) -> Response:
    """Take a build that does not belong out of a stream's history

    It returns with the next poll if the stream still lists it. Needs the admin role.
    """
    return reply(scheduler_actions.discard_build(service(), caller(), path.stream, path.build))


@build_routes.get("/builds", responses={200: build_views.Builds})
def list_builds(query: BuildQuery) -> Response:
    """List builds, newest first"""
    return reply(build_views.list_builds(service(), caller(), **dict(query)))


@build_routes.get("/builds/<int:build>", responses={200: build_views.BuildDetail})
def show_build(path: BuildPath, query: BuildDetailQuery) -> Response:
    """Show a build, its CRDs' results, and what changed since the one before"""
    return reply(build_views.show_build(service(), caller(), path.build, **dict(query)))


@build_routes.get("/results", responses={200: result_views.Results})
def list_results(query: ResultQuery) -> Response:
    """List results by operator and version, newest build first"""
    return reply(result_views.list_results(service(), caller(), **dict(query)))


expectation_routes = guarded("expectations", "QE's own checks, each for one bug's exact claim.")


class ExpectationDocument(RootModel[dict[str, Any]]):
    """One expectation or test suite: the JSON form of what its YAML file would hold."""


class SaveQuery(Input):
    replace: bool = Field(default=False, description="Overwrite another of the same name.")


class ExpectationImport(Input):
    documents: list[dict[str, Any]] = Field(min_length=1, description="One for each expectation.")
    replace: StrictBool = Field(default=False, description="Overwrite others of the same names.")


class ExpectationPath(Input):
    expectation: Text = Field(description="Its name.")


@expectation_routes.get("/expectations", responses={200: result_views.Expectations})
def list_expectations() -> Response:
    """List expectations, with their outcome in each stream's newest build"""
    return reply(result_views.list_expectations(service(), caller()))


@expectation_routes.post("/expectations", responses={201: result_views.ExpectationView})
def add_expectation(query: SaveQuery, body: ExpectationDocument) -> Response:
    """Add an expectation, and run it over the stored builds

    Needs the qe role. Adding the same one again changes nothing.
    """
    new = expectation_of(body.root)
    added = history_actions.add_expectations(service(), caller(), [new], replace=query.replace)
    return reply(added.expectations[0], 201)


@expectation_routes.post("/expectation-imports", responses={200: result_views.Expectations})
@body_limit(mib=16)  # All of OpenShift's suites together take 3 MiB.
def import_expectations(body: ExpectationImport) -> Response:
    """Add several expectations, all or none

    Needs the qe role.
    """
    return reply(history_actions.import_expectations(service(), caller(), **dict(body)))


@expectation_routes.get(
    "/expectations/<expectation>", responses={200: result_views.ExpectationView}
)
def show_expectation(path: ExpectationPath) -> Response:
    """Show one expectation"""
    return reply(result_views.show_expectation(service(), caller(), path.expectation))


@expectation_routes.delete("/expectations/<expectation>", responses={204: None})
def remove_expectation(path: ExpectationPath) -> Response:
    """Remove an expectation that no bug is linked to

    Needs the qe role.
    """
    history_actions.remove_expectation(service(), caller(), path.expectation)
    return Response(status=204)
