from typing import Any

from flask import Response
from pydantic import Field, RootModel, StrictBool

from crdtrack.actions import expectations as actions
from crdtrack.checks.expect import expectation_of
from crdtrack.reports import expectations as reports
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Input, Text, guarded, reply
from crdtrack.web.bodies import body_limit

routes = guarded("expectations", "QE's own checks, each for one bug's exact claim.")


class ExpectationDocument(RootModel[dict[str, Any]]):
    """One expectation or test suite: the JSON form of what its YAML file would hold."""


class SaveQuery(Input):
    replace: bool = Field(default=False, description="Overwrite another of the same name.")


class ExpectationImport(Input):
    documents: list[dict[str, Any]] = Field(min_length=1, description="One for each expectation.")
    replace: StrictBool = Field(default=False, description="Overwrite others of the same names.")


class ExpectationPath(Input):
    expectation: Text = Field(description="Its name.")


@routes.get("/expectations", responses={200: reports.Expectations})
def list_expectations() -> Response:
    """List expectations, with their outcome in each stream's newest build"""
    return reply(reports.list_expectations(service(), caller()))


@routes.post("/expectations", responses={201: reports.ExpectationView})
def add_expectation(query: SaveQuery, body: ExpectationDocument) -> Response:
    """Add an expectation, and run it over the stored builds

    Needs the qe role. Adding the same one again changes nothing.
    """
    new = expectation_of(body.root)
    added = actions.add_expectations(service(), caller(), [new], replace=query.replace)
    return reply(added.expectations[0], 201)


@routes.post("/expectation-imports", responses={200: reports.Expectations})
@body_limit(mib=16)  # All of OpenShift's suites together take 3 MiB.
def import_expectations(body: ExpectationImport) -> Response:
    """Add several expectations, all or none

    Needs the qe role.
    """
    return reply(actions.import_expectations(service(), caller(), **dict(body)))


@routes.get("/expectations/<expectation>", responses={200: reports.ExpectationView})
def show_expectation(path: ExpectationPath) -> Response:
    """Show one expectation"""
    return reply(reports.show_expectation(service(), caller(), path.expectation))


@routes.delete("/expectations/<expectation>", responses={204: None})
def remove_expectation(path: ExpectationPath) -> Response:
    """Remove an expectation that no bug is linked to

    Needs the qe role.
    """
    actions.remove_expectation(service(), caller(), path.expectation)
    return Response(status=204)
