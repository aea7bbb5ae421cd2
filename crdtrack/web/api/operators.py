from flask import Response
from pydantic import Field

from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.reports import operators
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Input, ReleaseName, Text, guarded, reply

routes = guarded("operators", "Who owns the CRDs, and their results by version.")


class OperatorsQuery(Input):
    release: ReleaseName | None = None
    limit: int = Field(default=100, ge=1, le=1000)
    after: Text | None = Field(default=None, description="The last page's `next`.")


class OperatorPath(Input):
    name: Text


class OperatorQuery(Input):
    release: ReleaseName | None = None
    stream: Text | None = None
    after: int = Field(default=0, ge=0, le=LARGEST_BUG_ID, description="The last page's `next`.")


@routes.get("/operators", responses={200: operators.Operators})
def list_operators(query: OperatorsQuery) -> Response:
    """List the operators in each stream's newest build"""
    return reply(operators.list_operators(service(), caller(), **dict(query)))


@routes.get("/operators/<name>", responses={200: operators.OperatorView})
def show_operator(path: OperatorPath, query: OperatorQuery) -> Response:
    """Show an operator's results by version

    In each stream's recent builds. With one `stream`, pages go back through its builds.
    """
    return reply(operators.show_operator(service(), caller(), path.name, **dict(query)))
