"""An application's routes, from its URL map, each with an address that reaches it."""

import re
from dataclasses import dataclass, field

from tests.support.world import WIDGETS, nightly

_VARIABLE = re.compile(r"<(?:(?P<kind>\w+)(?:\((?P<choice>\w*).*?\))?:)?(?P<name>\w+)>")
_EXAMPLES = {
    "build": nightly(2),
    "crd": WIDGETS,
    "operator": "widget",
    "product": "openshift",
    "release": "4.3",
    "stream": "4.3.0-0.nightly",
}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    template: str = field(repr=False)
    """As OpenAPI writes it."""
    endpoint: str = field(repr=False)

    @property
    def writes(self):
        return self.method != "GET"

    @property
    def is_api(self):
        return self.path.startswith("/api/")


def routes_of(app):
    """Those that read come first, and those that remove things last."""
    found = [
        Route(
            method,
            _VARIABLE.sub(_example, rule.rule),
            _VARIABLE.sub(r"{\g<name>}", rule.rule),
            rule.endpoint,
        )
        for rule in app.url_map.iter_rules()
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
    ]
    return sorted(found, key=lambda route: (route.writes, route.method == "DELETE"))


def _example(variable):
    if variable["kind"] == "any":
        return variable["choice"]
    return "1" if variable["kind"] == "int" else _EXAMPLES.get(variable["name"], "1")
