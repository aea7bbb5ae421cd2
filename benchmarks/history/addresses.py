"""An address for every page and route that reads, and for each of its filters."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from benchmarks.history.bugs import advisory_name, bug_number
from benchmarks.history.script import RETIRED, Line, Script, release_at
from crdtrack.advisories.policy.values import Readiness
from crdtrack.backports.policy import BackportState
from crdtrack.dashboards.failures import Selection, list_failures
from crdtrack.history.views.builds import list_builds
from crdtrack.outbox.views import list_events
from crdtrack.service import Service
from tests.support.world import QE

# These read no history: files, signing in, and what the script has none of.
_LEFT_OUT = re.compile(r"static|openapi\.|session\.|.*[._]expectation$")
_NO_FILTERS = ("after", "format", "limit")
_FILTERS_OF_PAGES = {
    "pages.activity": [{"action": "advisory.create"}, {"action": "never.done"}],
    "pages.advisories": [{"state": "shipped"}],
    "pages.backports": [{"gaps_only": "true"}],
    "pages.failures": [{"show": "without_bug"}, {"show": "fixed"}],
    "pages.search": [{"q": "kind1"}],
}
# By their choices, where they have a list of them. The API describes its own.
_ALL_FILTERS_OF_PAGES: dict[str, dict[str, list[str]]] = {
    "pages.activity": {"bug": []},
    "pages.advisories": {"release": [], "readiness": [*Readiness]},
    "pages.backports": {"release": [], "operator": [], "assignee": [], "state": [*BackportState]},
    "pages.events": {"bug": []},
    "pages.failures": {"release": [], "operator": [], "check": [], "show": [*Selection]},
    "pages.operators": {"release": []},
    "pages.queue": {"release": [], "qa_contact": []},
    "pages.search": {"q": []},
}
_MATCHING_NOTHING = {
    **dict.fromkeys(("assignee", "qa_contact"), "nobody@example.com"),
    **dict.fromkeys(("action", "destination", "operator", "q", "status"), "nothing"),
    **dict.fromkeys(("builds.list_builds name", "builds.list_results build", "version"), "0.0.0"),
    **dict.fromkeys(("bug", "event"), 999_999),
    "check": "bundle",
    "crd": "nothings.example.com",
    "release": RETIRED.release,
    "dashboards.show_operator release": None,  # That is a 404.
}


class _Route(NamedTuple):
    endpoint: str
    label: str
    """The same at every size."""
    path: str
    required: dict[str, object]
    filters: dict[str, list[str]]
    """The optional ones, each with its choices if it has a list of them."""


def addresses(app: Any, service: Service, script: Script) -> dict[str, str]:
    """By label. A route or filter with no example raises KeyError."""
    examples, found = _examples(service, script), {}
    for route in _routes(app, examples):
        queries = {"": {}} | {
            f"?{n}=": {n: _of(examples, route.endpoint, n)} for n in route.filters
        }
        queries |= {f"?{urlencode(q)}": q for q in _FILTERS_OF_PAGES.get(route.endpoint, ())}
        for suffix, query in queries.items():
            found[route.label + suffix] = f"{route.path}?{urlencode(route.required | query)}"
    return found


def rare_addresses(app: Any, service: Service, script: Script) -> dict[str, str]:
    """Each filter with every one of its choices, or else with a value that matches nothing."""
    found = {}
    for route in _routes(app, _examples(service, script)):
        for name, choices in _ALL_FILTERS_OF_PAGES.get(route.endpoint, route.filters).items():
            nothing = _MATCHING_NOTHING.get(f"{route.endpoint} {name}", _MATCHING_NOTHING.get(name))
            for value in filter(None, choices or [nothing]):
                query = urlencode(route.required | {name: value})
                found[f"{route.label}?{name}={value}"] = f"{route.path}?{query}"
    return found


def _routes(app: Any, examples: Mapping[str, object]) -> Iterator[_Route]:
    for rule in app.url_map.iter_rules():
        if "GET" not in rule.methods or _LEFT_OUT.match(rule.endpoint):
            continue
        _, path = rule.build({name: _of(examples, rule.endpoint, name) for name in rule.arguments})
        _, label = rule.build(dict.fromkeys(rule.arguments, 1))
        route = _Route(rule.endpoint, label, path, {}, {})
        documented = app.api_doc["paths"].get(re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule), {})
        for each in documented.get("get", {}).get("parameters", []):
            if each["in"] == "query" and (name := each["name"]) not in _NO_FILTERS:
                if each.get("required"):
                    route.required[name] = _of(examples, rule.endpoint, name)
                else:
                    route.filters[name] = _choices(app, each["schema"])
        yield route


def _choices(app: Any, schema: dict[str, Any]) -> list[str]:
    kinds = (each["$ref"].rpartition("/")[2] for each in schema.get("anyOf", ()) if "$ref" in each)
    return [value for kind in kinds for value in app.api_doc["components"]["schemas"][kind]["enum"]]


def _of(examples: Mapping[str, object], endpoint: str, name: str) -> object:
    return examples.get(f"{endpoint} {name}") or examples[name]


def _examples(service: Service, script: Script) -> dict[str, object]:
    """Of the open work: a CRD that the last sprint broke, its bug, and an open advisory."""
    crd, release, stream = script.broken_in(0)[0], release_at(0), Line(0, "nightly").name
    (failure,) = list_failures(service, QE, release=release, **crd.subject._asdict()).failures
    (build,) = list_builds(service, QE, stream=stream, limit=1).builds
    (event,) = list_events(service, QE, limit=1).events
    bug, advisory = bug_number(script, 0, 0, 0), advisory_name(1, 0)
    return {
        **crd.subject._asdict(),
        **dict.fromkeys(("bug", "bug_id"), bug),
        **dict.fromkeys(("failure", "failure_id"), failure.id),
        **dict.fromkeys(("release", "line"), release),
        **dict.fromkeys(("build", "version", "builds.list_builds name"), build.name),
        **dict.fromkeys(("build_id", "builds.show_build build"), build.id),
        **dict.fromkeys(("advisory", "pages.advisory name"), advisory),
        **dict.fromkeys(("operator", "name"), crd.operator),
        **dict.fromkeys(("active", "gaps_only", "regression"), "true"),
        "action": "advisory.create",
        "assignee": "dev0@example.com",
        "destination": "receiver",
        "event": event.id,
        "outcome": "fail",
        "product": "openshift",
        "q": "kind1",
        "qa_contact": "qa0",
        "readiness": "blocked",
        "state": "open",
        "status": "CLOSED",
        "stream": stream,
        "type": "bug.verified",
        "backports.list_families state": "missing",
        "backports.list_gaps state": "missing",
        "builds.list_builds state": "scanned",
        "events.list_deliveries state": "delivered",
    }
