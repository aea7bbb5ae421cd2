from flask import Response

from crdtrack.reports import operators
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import After, Input, ReleaseName, Text, TextPageQuery, guarded, reply

routes = guarded("operators", "Who owns the CRDs, and their results by version.")


class OperatorsQuery(TextPageQuery):
    release: ReleaseName | None = None


class OperatorPath(Input):
    operator: Text


class OperatorQuery(Input):
    release: ReleaseName | None = None
    stream: Text | None = None
    after: After = 0


@routes.get("/operators", responses={200: operators.Operators})
def list_operators(query: OperatorsQuery) -> Response:
    """List the operators in each stream's newest build"""
    return reply(operators.list_operators(service(), caller(), **dict(query)))


@routes.get("/operators/<operator>", responses={200: operators.OperatorView})
def show_operator(path: OperatorPath, query: OperatorQuery) -> Response:
    """Show an operator's results by version

    In each stream's recent builds. With one `stream`, pages go back through its builds.
    """
    return reply(operators.show_operator(service(), caller(), path.operator, **dict(query)))
