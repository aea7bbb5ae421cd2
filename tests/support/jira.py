"""The Jira stand-in as Cloud or Data Center, with a switch for each of Jira's traps.

No switch touches `person`, whose token is "human". Their requests are not in `calls`.
"""

import json
import lzma
import re
import socket
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from flask import Response, g, has_request_context, jsonify, request

from crdtrack.demo import standins
from crdtrack.demo.jira import api, site
from crdtrack.demo.jira.editing import Edit, item
from crdtrack.demo.jira.issues import Database, Fault
from crdtrack.demo.jira.person import Person
from crdtrack.demo.jira.views import Views
from crdtrack.model.bugs import BugKey

PROJECT = site.PROJECT
HUMAN = standins.BY_API_KEY["human"]
# Fewer than the demo has, because every list of versions costs time.
VERSIONS = [
    f"{major}.{minor}.{patch}"
    for major, minors in ((4, 24), (5, 3))
    for minor in range(minors)
    for patch in "0z"
]
CLOUD_IDS = {
    "Target Version": "customfield_10855",
    "QA Contact": "customfield_10470",
    "Release Blocker": "customfield_10847",
    "Severity": "customfield_10840",
}
WRITE = r"^(PUT|DELETE|POST) (?!/search|.*/bulkfetch)"
ONLY_ON_CLOUD = re.compile(r"/search/jql|.*/bulkfetch|/issue/[^/]+/changelog|/resolution/search")


@dataclass
class Call:
    method: str
    path: str
    """After /rest/api/2."""
    query: dict
    """The values of each name."""
    body: object
    status: int | None = None
    """None if no reply was sent."""
    text: bytes = b""

    @property
    def reply(self):
        return json.loads(self.text) if self.text else None

    @property
    def is_write(self):
        return bool(re.search(WRITE, str(self)))

    def __str__(self):
        return f"{self.method} {self.path}"


class JiraStandIn(api.StandIn):
    """With `spec`, the shared folder, leaving the block checks every call against Cloud's API."""

    def __init__(
        self,
        cloud=True,
        *,
        clock=lambda: datetime.now(UTC),
        spec=None,
        projects=None,
        components=(),
        field_names=None,
        zone="Etc/UTC",
        port=0,
        **workflow,
    ):
        ids, names = CLOUD_IDS if cloud else {}, field_names or {}
        fields = tuple(
            replace(each, id=ids.get(each.name, each.id), name=names.get(each.name, each.name))
            for each in site.FIELDS
        )
        known = site.projects({PROJECT: VERSIONS} | (projects or {}), components)
        setup = site.Site(known, fields=fields, zone=ZoneInfo(zone), **workflow)
        super().__init__(port, _TrappedDatabase(self, clock, setup))
        self.cloud, self.calls = cloud, []
        self._spec, self._errors = spec, []
        self.app.before_request(self._before)
        self.app.after_request(self._after)
        self.heal()

    def heal(self):
        """Turn every switch off."""
        self.expired = False
        """Cloud then answers as to an anonymous caller, and Data Center with 401."""
        self.search_lag = 0
        """In seconds, by the clock."""
        self.vanished = set()
        """Keys that no search finds."""
        self.page_size = 5000
        """No page is longer, whatever is asked for."""
        self.drops_transition_comments = True
        self.workflow = {}
        """The statuses that can follow each. One that is not listed can move anywhere."""
        self.required = set()
        self.off_screen = set()
        """Fields of a new issue, by name or id."""
        self.hides_addresses = False
        self.refuses_nulls = False
        self.terse = False
        """Replies then hold only what the API's description promises."""
        self._planned = []

    def __enter__(self):
        super().__enter__()
        self.person = Person(self.url)
        return self

    def __exit__(self, kind, *exception):
        super().__exit__(kind, *exception)
        if self._errors:
            raise self._errors[0]
        if self._spec and kind is None:
            found = [
                each for call in self.calls for each in violations(self._spec, call, self.cloud)
            ]
            assert not found, "\n".join(dict.fromkeys(found))

    @property
    def settings(self):
        """For the config's `jira`. The token is "bot"."""
        user = {"user": "bot@example.com"} if self.cloud else {}
        return {"url": self.url, "project": PROJECT, **user}

    @property
    def has_plans(self):
        return any(each["times"] > 0 for each in self._planned)

    # These fire for the next `times` requests whose "METHOD /path" matches `on`.

    def before(self, callback, on=WRITE, times=1):
        """Run `callback()` just before the request: a person racing us."""

        def run():
            try:
                callback()
            except Exception as error:  # Or it would pass for one more fault of the server.
                self._errors.append(error)

        self._plan(run, on, times)

    def fail(self, status, on=WRITE, times=1, headers=None):
        body = {"errorMessages": [f"The stand-in was told to answer {status}."], "errors": {}}
        self._plan(lambda: (jsonify(body), status, headers or {}), on, times)

    def throttle(self, retry_after=None, on=".", times=1):
        self.fail(429, on, times, {} if retry_after is None else {"Retry-After": str(retry_after)})

    def conflict(self, on=r"^PUT /issue/[^/]+$|^POST .*/transitions", times=1):
        self.fail(409, on, times)

    def drop_request(self, on=WRITE, times=1):
        """Hang up before Jira sees it."""

        def drop():
            g.hangs_up = True
            return Response()

        self._plan(drop, on, times)

    def lose_reply(self, on=WRITE, times=1):
        """Hang up after Jira has applied it."""
        self._plan(lambda: setattr(g, "hangs_up", True), on, times)

    def _plan(self, action, on, times):
        self._planned.append({"action": action, "on": on, "times": times})

    # What only administrators and other programs do.

    def move(self, key, project):
        """The issue gets a new key, and still answers to the old. It loses what `project` lacks."""
        with self.lock:
            database = self.database
            issue, new_key = database.read(key, HUMAN), database.next_key(project)
            values = issue.values | {"project": project}
            for field in database.site.fields:
                if field.type in ("version", "component"):
                    known = database.site.choices(field, project)
                    values[field.id] = tuple(each for each in issue.all_of(field) if each in known)
            items = [
                item("Key", (None, issue.key), (None, new_key)),
                item("project", (None, issue.project), (None, project)),
            ]
            Edit(database, HUMAN).save(replace(issue, key=new_key, values=values), items)
        return BugKey(new_key)

    def half_clone(self, key, steps=0, **fields):
        """OpenShift's bot copies, links with Cloners (1), then Blocks (2), then sets the target."""
        clone = self.person.copy(key, **fields)
        for link in [("Cloners", clone, key), ("Blocks", key, clone)][:steps]:
            self.person.link(*link)
        return clone

    def migrate(self):
        """As the move to Cloud did: the keys stay, and issues and transitions get new ids."""
        with self.lock:
            self.database.renumber()

    def fill(self, count, **fields):
        """File one issue and copy it, without requests. Returns every key."""
        first = self.person.file("One of many", **fields)
        with self.lock:
            database = self.database
            model = database.read(first, HUMAN)
            copies = (
                replace(model, id=next(database.serials), key=database.next_key(model.project))
                for _ in range(count - 1)
            )
            return [first, *(database.store(each).key for each in copies)]

    def caller(self):
        if not _is_trapped() or "Authorization" not in request.headers:
            return super().caller()
        try:
            scheme = request.authorization and request.authorization.type
            if not self.expired and scheme == ("basic" if self.cloud else "bearer"):
                return super().caller()
        except Fault:
            pass
        if not self.cloud:
            raise Fault("Client must be authenticated to access this resource.", 401)
        g.login_failed = True
        return None

    def call(self, caller):
        if not _is_trapped():
            return super().call(caller)
        views = _DialectViews(self, caller)
        call = _DialectCall(self.database, caller, views)
        call.cloud, call.longest_page, call.terse = self.cloud, self.page_size, self.terse
        return call

    def _before(self):
        if not _is_trapped():
            return None
        path = request.path.removeprefix(api.PREFIX)
        body = request.get_json(silent=True)
        g.call = Call(request.method, path, request.args.to_dict(flat=False), body)
        self.calls.append(g.call)
        for planned in list(self._planned):
            if planned["times"] > 0 and re.search(planned["on"], str(g.call)):
                planned["times"] -= 1
                if (reply := planned["action"]()) is not None:
                    return reply
        if self.cloud and path == "/search":
            raise Fault("The requested API has been removed. Please migrate to /search/jql.", 410)
        if not self.cloud and ONLY_ON_CLOUD.fullmatch(path):
            raise Fault("null for uri", 404)
        if self.refuses_nulls and str(g.call) == "POST /issue":
            nulls = [name for name, value in body["fields"].items() if value is None]
            if any(name.startswith("customfield_") for name in nulls):
                raise Fault("Internal server error", 500)
        return None

    def _after(self, response):
        if "call" not in g:
            return response
        if g.get("hangs_up"):
            request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            return response
        if g.get("login_failed") and not self.terse:
            response.headers["X-Seraph-LoginReason"] = "AUTHENTICATED_FAILED"
        if not self.cloud and response.status_code != 429:
            response.headers.setdefault("Retry-After", "0")
        g.call.status = response.status_code
        g.call.text = response.get_data() if response.is_json else b""
        return response


def _is_trapped():
    return (
        has_request_context()
        and request.path.startswith(api.PREFIX)
        and request.headers.get("Authorization") != "Bearer human"
    )


class _TrappedDatabase(Database):
    def __init__(self, switches, clock, setup):
        super().__init__(clock, setup)
        self._switches = switches
        self._states = defaultdict(list)
        """What each issue has been, and since when."""
        self._migrations = 0

    def store(self, issue):
        self._states[issue.id].append((self.now(), issue))
        return super().store(issue)

    def renumber(self):
        self._migrations += 1
        shift = 1_000_000

        def moved(issue):
            links = tuple(
                link._replace(inward=link.inward + shift, outward=link.outward + shift)
                for link in issue.links
            )
            return replace(issue, id=issue.id + shift, links=links)

        self.issues = {number + shift: moved(issue) for number, issue in self.issues.items()}
        self.ids = {key: number + shift for key, number in self.ids.items()}
        states = {n + shift: [(t, moved(i)) for t, i in each] for n, each in self._states.items()}
        self._states = defaultdict(list, states)

    def searchable(self, reader, reconciled=()):
        issues = super().searchable(reader)
        lag, vanished = self._switches.search_lag, self._switches.vanished
        if not _is_trapped() or not (lag or vanished):
            return issues
        indexed, horizon = [], self.now() - timedelta(seconds=lag)
        for issue in issues:
            if issue.id in reconciled:
                indexed.append(issue)
            elif issue.key not in vanished:
                indexed += [old for time, old in self._states[issue.id] if time <= horizon][-1:]
        return indexed

    def _ids(self, names):
        return {self.site.field(name).id for name in names if _is_trapped()}

    def create_screen(self):
        absent = self._ids(self._switches.off_screen)
        return [field for field in super().create_screen() if field.id not in absent]

    def required(self):
        return super().required() | self._ids(self._switches.required)

    def transitions(self, issue, caller):
        offered = [
            each._replace(id=str(int(each.id) + 10 * self._migrations))
            for each in super().transitions(issue, caller)
        ]
        if not _is_trapped():
            return offered
        allowed = self._switches.workflow.get(issue.values["status"], self.site.statuses)
        drops = self._switches.drops_transition_comments
        return [
            each._replace(screen=None) if drops and not each.screen else each
            for each in offered
            if each.status in allowed
        ]


class _DialectViews(Views):
    def __init__(self, switches, reader):
        super().__init__(switches.database, reader, switches.url + api.PREFIX)
        self._switches = switches

    def user(self, name):
        absent = ["name", "key"] if self._switches.cloud else ["accountId", "accountType"]
        if self._switches.hides_addresses:
            absent.append("emailAddress")
        return {key: value for key, value in super().user(name).items() if key not in absent}

    def comment(self, issue, comment, expand=()):
        return super().comment(issue, comment, () if self._switches.terse else expand)

    def change(self, change):
        view = super().change(change)
        if self._switches.terse:
            view = _without(view, "historyMetadata")
        if not self._switches.cloud:
            view["items"] = [_without(each, "fieldId") for each in view["items"]]
        return view

    def issue(self, issue, wanted):
        """Cloud gives an issue one page of comments, and one of changes, newest first."""
        view, size = super().issue(issue, wanted), min(self._switches.page_size, 100)
        if self._switches.cloud:
            if log := view.get("changelog"):
                log["histories"] = log["histories"][::-1][:size]
                log["maxResults"] = len(log["histories"])
            if page := view.get("fields", {}).get("comment"):
                page["comments"] = page["comments"][:size]
                page["maxResults"] = len(page["comments"])
        return view


class _DialectCall(api.Call):
    def page_size(self, usual, most):
        return super().page_size(usual, min(most, self.longest_page))

    def server_info(self):
        info = super().server_info() | {"deploymentType": "Cloud" if self.cloud else "Server"}
        return _without(info, "serverTime") if self.terse else info

    def issue_types(self, name):
        return self._create_metadata(super().issue_types(name), "issueTypes")

    def create_screen(self, name, kind):
        return self._create_metadata(super().create_screen(name, kind), "fields")

    def _create_metadata(self, page, name):
        return _without(page, "values", "isLast") if self.cloud else _without(page, name)

    def permissions(self):
        if self.cloud and not request.args.get("permissions"):
            raise Fault("The 'permissions' query parameter is required.")
        return super().permissions()


def _without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


@cache
def _description(shared):
    return json.loads(lzma.decompress((shared / "jira/openapi-cloud-v2.json.xz").read_bytes()))


def violations(shared, call, cloud=True):
    """Where a call departs from Cloud's OpenAPI description.

    Data Center has none. Its calls are held to Cloud's on the routes that both have.
    """
    operation = _operation(shared, call)
    if operation is None:
        return [f"{call}: no such operation"] if cloud else []
    known = {each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"}
    found = [f"{call}: no parameter {name}" for name in call.query if name not in known]
    body = call.body
    if not cloud and isinstance(body, dict) and isinstance(body.get("validateQuery"), bool):
        body = _without(body, "validateQuery")  # Data Center's is a boolean.
    if "requestBody" in operation:
        found += _departures(shared, f"{call}: request", operation["requestBody"], body)
    elif body is not None:
        found.append(f"{call}: takes no body")
    if call.status and call.status < 300:
        if (described := operation["responses"].get(str(call.status))) is None:
            found.append(f"{call}: cannot answer {call.status}")
        elif call.text:
            # Real replies have nulls, as in the changelog, though the description has none.
            reply = json.loads(call.text, object_hook=_without_nulls)
            found += _departures(shared, f"{call}: reply", described, reply)
    return found


def _without_nulls(mapping):
    return {key: value for key, value in mapping.items() if value is not None}


def _operation(shared, call):
    paths = _description(shared)["paths"]
    for template in sorted(paths, key=lambda each: each.count("{")):
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), api.PREFIX + call.path):
            return paths[template].get(call.method.lower())
    return None


def _departures(shared, what, described, value):
    from jsonschema import Draft4Validator

    schema = described.get("content", {}).get("application/json", {}).get("schema", {})
    validator = Draft4Validator(schema | {"components": _description(shared)["components"]})
    return [f"{what}: {e.json_path}: {e.message[:200]}" for e in validator.iter_errors(value)]
