"""An address for every page and route that reads, and for each of its filters."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from benchmarks.history.bugs import advisory_name, bug_number
from benchmarks.history.script import Line, Script, release_at
from crdtrack.dashboards.failures import list_failures
from crdtrack.history.views.builds import list_builds
from crdtrack.outbox.views import list_events
from crdtrack.service import Service
from tests.support.world import QE

# These read no history: files, signing in, and what the script has none of.
_LEFT_OUT = ("static", "openapi.", "session.", "expectations.show_expectation")
_NO_FILTERS = ("after", "format", "limit")
_FILTERS_OF_PAGES = {
    "pages.activity": [{"action": "advisory.create"}, {"action": "never.done"}],
    "pages.advisories": [{"state": "shipped"}],
    "pages.backports": [{"gaps_only": "true"}],
    "pages.failures": [{"show": "without_bug"}, {"show": "fixed"}],
    "pages.search": [{"q": "kind1"}],
}
_MATCHING_NOTHING = {
    "builds.list_builds": [{"state": "unreadable"}],
    "builds.list_results": [{"outcome": "error"}, {"crd": "nothings.example.com"}],
}


def addresses(app: Any, service: Service, script: Script) -> dict[str, str]:
    """By a label that is the same at every size. A route with no example raises KeyError."""
    examples, found = _examples(service, script), {}
    for rule in app.url_map.iter_rules():
        if "GET" not in rule.methods or rule.endpoint.startswith(_LEFT_OUT):
            continue

        def example(name: str, endpoint: str = rule.endpoint) -> object:
            return examples.get(f"{endpoint} {name}") or examples[name]

        _, path = rule.build({name: example(name) for name in rule.arguments})
        _, label = rule.build(dict.fromkeys(rule.arguments, 1))
        filters = dict(_filters(app, rule.rule))
        required = {name: example(name) for name in filters if filters[name]}
        queries = {"": required}
        queries |= {f"?{n}=": required | {n: example(n)} for n in filters if not filters[n]}
        for more in (_FILTERS_OF_PAGES | _MATCHING_NOTHING).get(rule.endpoint, ()):
            queries[f"?{urlencode(more)}"] = dict(more)
        for suffix, query in queries.items():
            found[label + suffix] = f"{path}?{urlencode(query)}"
    return found


def _filters(app: Any, rule: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is required, as the API's description has it."""
    path = rule.replace("<int:", "<").replace("<", "{").replace(">", "}")
    for each in app.api_doc["paths"].get(path, {}).get("get", {}).get("parameters", []):
        if each["in"] == "query" and each["name"] not in _NO_FILTERS:
            yield each["name"], bool(each.get("required"))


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
