"""Jira's routes, and the server that answers them. Each issue has a read-only page too."""

import base64
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from threading import Lock
from typing import Any, TypeVar

from flask import Blueprint, Response, jsonify, render_template, request
from werkzeug.exceptions import HTTPException

from crdtrack.demo.jira import site
from crdtrack.demo.jira.editing import Edit
from crdtrack.demo.jira.issues import Comment, Database, Fault, Issue, Json, Link, expect
from crdtrack.demo.jira.jql import Query
from crdtrack.demo.jira.views import Selection, Views
from crdtrack.demo.standins import ACCOUNTS, BY_API_KEY, EDIT_BUGS, Account, Server

PREFIX = "/rest/api/2"
T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Any])
_ROUTES: list[tuple[str, str, str]] = []
_OF_EVERY_ACCOUNT = ("CREATE_ISSUES", "ADD_COMMENTS")
_OF_EDITORS = (
    *("EDIT_ISSUES", "TRANSITION_ISSUES", "RESOLVE_ISSUES", "CLOSE_ISSUES", "LINK_ISSUES"),
    *("ASSIGN_ISSUES", "SET_ISSUE_SECURITY"),
)


def route(verbs: str, path: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _ROUTES.extend((verb, path, handler.__name__) for verb in verbs.split())
        return handler

    return register


class Call:
    """One request. A route returns its JSON, alone or with a status, or None for 204."""

    def __init__(self, database: Database, caller: Account | None, views: Views) -> None:
        self.database, self.caller, self.views = database, caller, views

    @route("GET", "/serverInfo")
    def server_info(self) -> Json:
        # Only Cloud takes an address with the token.
        is_cloud = request.authorization is not None and request.authorization.type == "basic"
        numbers = [1001, 0, 0] if is_cloud else [9, 12, 0]
        return {
            "baseUrl": request.host_url.rstrip("/"),
            "deploymentType": "Cloud" if is_cloud else "Server",
            "version": ".".join(map(str, numbers)),
            "versionNumbers": numbers,
            "serverTime": self.views.time(self.database.now()),
            "serverTitle": "Jira stand-in",
        }

    @route("GET", "/myself")
    def myself(self) -> Json:
        return self.views.user(self._account().name)

    @route("GET", "/mypermissions")
    def permissions(self) -> Json:
        held = dict.fromkeys(_OF_EDITORS, EDIT_BUGS in site.groups(self.caller))
        held |= dict.fromkeys(_OF_EVERY_ACCOUNT, self.caller is not None)
        held["BROWSE_PROJECTS"] = True
        if project := request.args.get("projectKey"):
            self._project(project)
        wanted = self._list("permissions") or list(held)
        if unknown := [key for key in wanted if key not in held]:
            raise Fault(dict.fromkeys(unknown, "Unrecognized permission"))
        views = {
            key: {"key": key, "type": "PROJECT", "havePermission": held[key]} for key in wanted
        }
        return {"permissions": views}

    @route("GET", "/user")
    def user(self) -> Json:
        self._account()
        name = next(filter(None, map(request.args.get, ("accountId", "username", "key"))), "")
        return self.views.user(_found(site.USERS.get(name.casefold()), "user").name)

    @route("GET", "/user/search")
    def users(self) -> list[Json]:
        text = next(filter(None, map(request.args.get, ("query", "username", "accountId"))), None)
        if text is None:
            raise Fault("One of 'query', 'username' or 'accountId' must be provided.")
        found = {each for name, each in site.USERS.items() if name.startswith(text.casefold())}
        return [self.views.user(each.name) for each in ACCOUNTS if self.caller and each in found]

    @route("GET", "/field")
    def fields(self) -> list[Json]:
        return [self.views.field(field) for field in self.database.site.fields]

    @route("GET", "/<any(status, resolution, priority, issuetype):name>")
    def choices(self, name: str) -> list[Json]:
        return self.views.choices(name, "")

    @route("GET", "/resolution/search")
    def resolutions(self) -> Json:
        return self._page_of_values(self.choices("resolution"), 50)

    @route("GET", "/issueLinkType")
    def link_types(self) -> Json:
        return {"issueLinkTypes": [self.views.link_type(kind) for kind in site.LINK_TYPES]}

    @route("GET", "/project")
    def projects(self) -> list[Json]:
        return self.choices("project")

    @route("GET", "/project/<name>")
    def project(self, name: str) -> Json:
        key = self._project(name)
        view: Json = self.views.value(self.database.site.field("project"), key, key)
        lists = {part: self.project_values(key, part) for part in ("components", "versions")}
        return view | lists | {"issueTypes": self.choices("issuetype")}

    @route("GET", "/project/<name>/<any(components, versions):part>")
    def project_values(self, name: str, part: str) -> list[Json]:
        return self.views.choices(part, self._project(name))

    @route("GET", "/project/<name>/statuses")
    def project_statuses(self, name: str) -> list[Json]:
        statuses = self.views.choices("status", self._project(name))
        return [kind | {"statuses": statuses} for kind in self.choices("issuetype")]

    @route("GET", "/project/<name>/securitylevel")
    def security_levels(self, name: str) -> Json:
        levels = self.views.choices("security", self._project(name))
        return {"levels": levels if self.caller else []}

    @route("GET", "/issue/createmeta/<name>/issuetypes")
    def issue_types(self, name: str) -> Json:
        self._account()
        page = self._page_of_values(self.views.choices("issuetype", self._project(name)), 50)
        return page | {"issueTypes": page["values"]}

    @route("GET", "/issue/createmeta/<name>/issuetypes/<kind>")
    def create_screen(self, name: str, kind: str) -> Json:
        self._account()
        if kind not in (each["id"] for each in self.choices("issuetype")):
            raise Fault(f"Issue type with id '{kind}' does not exist.")
        screen = self.views.screen(self.database.create_screen(), self._project(name))
        page = self._page_of_values([view | {"fieldId": key} for key, view in screen.items()], 50)
        return page | {"fields": page["values"]}

    @route("POST", "/issue")
    def create(self) -> tuple[Json, int]:
        return self.views.reference(self._edit().create(_body())), HTTPStatus.CREATED

    @route("GET", "/issue/<key>")
    def issue(self, key: str) -> Json:
        return self.views.issue(self._issue(key), self._selection("*all"))

    @route("PUT", "/issue/<key>")
    def edit(self, key: str) -> None:
        self._edit().edit(self._issue(key), _body())

    @route("PUT", "/issue/<key>/assignee")
    def assign(self, key: str) -> None:
        self._edit().edit(self._issue(key), {"fields": {"assignee": _body()}})

    @route("GET", "/issue/<key>/editmeta")
    def edit_screen(self, key: str) -> Json:
        fields = self.database.edit_screen() if EDIT_BUGS in site.groups(self.caller) else []
        return {"fields": self.views.screen(fields, self._issue(key).project)}

    @route("GET", "/issue/<key>/transitions")
    def transitions(self, key: str) -> Json:
        issue, views = self._issue(key), []
        for each in self.database.transitions(issue, self.caller):
            views.append(self.views.transition(issue, each))
            if "transitions.fields" in self._list("expand"):
                views[-1]["fields"] = self.views.screen(each.screen or (), issue.project)
        return {"expand": "transitions", "transitions": views}

    @route("POST", "/issue/<key>/transitions")
    def transition(self, key: str) -> None:
        self._edit().transition(self._issue(key), _body())

    @route("GET", "/issue/<key>/changelog")
    def changelog(self, key: str) -> Json:
        return self._page_of_values([self.views.change(c) for c in self._issue(key).changes], 100)

    @route("GET", "/issue/<key>/comment")
    def comments(self, key: str) -> Json:
        issue, order = self._issue(key), request.args.get("orderBy", "created").strip()
        if order not in ("created", "+created", "-created"):
            raise Fault(f"The field to order by should be one of [created], not {order}.")
        comments = issue.comments_for(self.caller)[:: -1 if order == "-created" else 1]
        page, shown = self._page(comments, 100)
        expand = self._list("expand")
        return page | {"comments": [self.views.comment(issue, each, expand) for each in shown]}

    @route("POST", "/issue/<key>/comment")
    def add_comment(self, key: str) -> tuple[Json, int]:
        issue = self._issue(key)
        comment = self._edit().comment(issue, _body())
        return self.views.comment(issue, comment, self._list("expand")), HTTPStatus.CREATED

    @route("GET PUT DELETE", "/issue/<key>/comment/<int:number>")
    def comment(self, key: str, number: int) -> Json | None:
        if request.method == "DELETE":
            self._edit().change_comment(*self._comment(number, key), None)
            return None
        if request.method == "PUT":
            self._edit().change_comment(*self._comment(number, key), _body())
        return self.views.comment(*self._comment(number, key), self._list("expand"))

    @route("POST", "/issueLink")
    def add_link(self) -> tuple[None, int]:
        self._edit().link(_body())
        return None, HTTPStatus.CREATED

    @route("GET DELETE", "/issueLink/<int:number>")
    def link(self, number: int) -> Json | None:
        links: dict[int, Link] = {
            link.id: link for issue in self.database.issues.values() for link in issue.links
        }
        view = _found(self.views.link(_found(links.get(number), "link")), "link")
        if request.method == "DELETE":
            self._edit().unlink(links[number])
            return None
        return view

    @route("GET", "/issue/<key>/remotelink")
    def remote_links(self, key: str) -> Json | list[Json]:
        links = [each | self._remote(key, each["id"]) for each in self._issue(key).remote_links]
        if wanted := request.args.get("globalId"):
            return _found(next((e for e in links if e.get("globalId") == wanted), None), "link")
        return links

    @route("POST", "/issue/<key>/remotelink")
    def add_remote_link(self, key: str) -> tuple[Json, int]:
        number, is_new = self._edit().remote_link(self._issue(key), _body())
        return self._remote(key, number), HTTPStatus.CREATED if is_new else HTTPStatus.OK

    @route("GET", "/issue/<key>/properties")
    def property_keys(self, key: str) -> Json:
        names = self._issue(key).properties
        return {"keys": [{"key": name, "self": f"{request.base_url}/{name}"} for name in names]}

    @route("GET PUT", "/issue/<key>/properties/<name>")
    @route("GET PUT", "/comment/<int:number>/properties/<name>")
    def property(self, name: str, key: str = "", number: int = 0) -> Json | tuple[None, int]:
        issue, comment = (self._issue(key), None) if key else self._comment(number)
        held = (comment or issue).properties
        if request.method != "PUT":
            return {"key": name, "value": _found(held.get(name), "property")}
        self._edit().set_property(issue, comment, name, request.get_json())
        return None, HTTPStatus.OK if name in held else HTTPStatus.CREATED

    @route("GET POST", "/search")
    def search(self) -> Json:
        query = self._query()
        warnings = query.unknown_values + query.unknown_keys
        validation = str(self._given("validateQuery", "strict")).lower()
        if warnings and validation in ("strict", "true"):
            raise Fault(warnings[0])
        page, shown = self._page(query.run(self.database.searchable(self.caller)), 50, 1000)
        page["issues"] = self._issues(shown, "*navigable")
        return page | ({"warningMessages": warnings} if warnings and validation != "none" else {})

    @route("GET POST", "/search/jql")
    def search_by_token(self) -> Json:
        query = self._query()
        if not query.is_bounded:
            raise Fault("Unbounded JQL queries are not allowed here. Add a search restriction.")
        if query.unknown_values:
            raise Fault(query.unknown_values[0])
        reconciled = [_number("reconcileIssues", each) for each in self._list("reconcileIssues")]
        found = query.run(self.database.searchable(self.caller, reconciled))
        most = 5000 if {*self._list("fields")} <= {"id", "key"} else 100
        page, shown = self._page_by_token(found, self.page_size(50, most))
        issues = self._issues(shown, "id")
        if self._list("fields") in ([], ["id"]):
            issues = [{"id": each["id"]} for each in issues]
        return page | {"issues": issues, "isLast": not page}

    @route("POST", "/issue/bulkfetch")
    def bulk_fetch(self) -> Json:
        return {"issues": self._issues(self._named(100), "*navigable"), "issueErrors": []}

    @route("POST", "/changelog/bulkfetch")
    def bulk_changelog(self) -> Json:
        self._account()
        wanted, entries = self._list("fieldIds"), []
        for issue in self._named(1000):
            for change in issue.changes:
                items = [e for e in change.items if not wanted or e.get("fieldId") in wanted]
                entries += [(issue.id, change._replace(items=items))] if items else []
        entries.sort(key=lambda each: each[1].id)
        page, shown = self._page_by_token(entries, self.page_size(1000, 10000))
        logs: dict[int, list[Json]] = {}
        for issue_id, change in shown:
            logs.setdefault(issue_id, []).append(self.views.change(change))
        views = [{"issueId": str(number), "changeHistories": log} for number, log in logs.items()]
        return page | {"issueChangeLogs": views}

    def _account(self) -> Account:
        if self.caller is None:
            raise Fault("You are not authenticated.", HTTPStatus.UNAUTHORIZED)
        return self.caller

    def _edit(self) -> Edit:
        return Edit(self.database, self._account())

    def _issue(self, key: str) -> Issue:
        return self.database.read(key, self.caller)

    def _comment(self, number: int, key: str = "") -> tuple[Issue, Comment]:
        issues = [self._issue(key)] if key else self.database.issues.values()
        found = (
            (issue, comment)
            for issue in issues
            for comment in issue.comments_for(self.caller)
            if comment.id == number and self.database.is_visible(issue, self.caller)
        )
        return _found(next(found, None), "comment")

    def _project(self, name: str) -> str:
        for key, project in self.database.site.projects.items():
            if name.upper() in (key, project.id):
                return key
        raise Fault(f"No project could be found with key '{name}'.", HTTPStatus.NOT_FOUND)

    def _remote(self, key: str, number: int) -> Json:
        return {"id": number, "self": f"{self.views.url}/issue/{key}/remotelink/{number}"}

    def _named(self, most: int) -> list[Issue]:
        """Missing and hidden issues are left out without a word."""
        names = self._list("issueIdsOrKeys")
        if not 0 < len(names) <= most:
            raise Fault(f"'issueIdsOrKeys' must name between 1 and {most} issues.")
        found = filter(None, (self.database.find(name, self.caller) for name in names))
        return sorted({issue.id: issue for issue in found}.values(), key=lambda issue: issue.id)

    def _query(self) -> Query:
        return Query(expect(str, self._given("jql"), "jql"), self.database, self.caller)

    def _issues(self, issues: Sequence[Issue], usual_fields: str) -> list[Json]:
        wanted = self._selection(usual_fields)
        return [self.views.issue(issue, wanted) for issue in issues]

    def _selection(self, usual_fields: str) -> Selection:
        fields = self._list("fields") or [usual_fields]
        return Selection(fields, self._list("expand"), self._list("properties"))

    def _given(self, name: str, default: Any = None) -> Any:
        """A parameter of the URL, or of the body of a POST that only reads."""
        value = (_body() if _reads_by_post() else request.args).get(name)
        return default if value is None else value

    def _list(self, name: str) -> list[str]:
        given = self._given(name, []) if _reads_by_post() else request.args.getlist(name)
        texts = map(str, given if isinstance(given, list) else [given])
        return [word.strip() for text in texts for word in text.split(",") if word.strip()]

    def page_size(self, usual: int, most: int) -> int:
        return min(_number("maxResults", self._given("maxResults", usual)), most)

    def _page(self, entries: Sequence[T], usual: int, most: int = 100) -> tuple[Json, Sequence[T]]:
        start, size = _number("startAt", self._given("startAt", 0)), self.page_size(usual, most)
        page = {"startAt": start, "maxResults": size, "total": len(entries)}
        return page, entries[start : start + size]

    def _page_of_values(self, entries: Sequence[Json], usual: int) -> Json:
        page, shown = self._page(entries, usual)
        return page | {"isLast": page["startAt"] + len(shown) >= len(entries), "values": shown}

    def _page_by_token(self, entries: Sequence[T], size: int) -> tuple[Json, Sequence[T]]:
        start = 0
        if token := self._given("nextPageToken"):
            try:
                start = int(base64.urlsafe_b64decode(str(token)))
            except ValueError:
                raise Fault("The provided next page token is invalid or expired.") from None
        end = start + max(size, 1)
        following = {"nextPageToken": base64.urlsafe_b64encode(b"%09d" % end).decode()}
        return following if end < len(entries) else {}, entries[start:end]


def _reads_by_post() -> bool:
    return request.method == "POST" and request.path.endswith(("/search", "/jql", "/bulkfetch"))


def _body() -> Json:
    return expect(dict, request.get_json(), "The body")


def _number(name: str, value: object) -> int:
    with suppress(ValueError):
        if (number := int(str(value))) >= 0:
            return number
    raise Fault(f"'{name}' must be a number, and not negative.")


def _found(value: T | None, what: str) -> T:
    if value is None:
        raise Fault(f"The {what} does not exist.", HTTPStatus.NOT_FOUND)
    return value


class StandIn(Server):
    """An empty Jira. Without a `database`, it has the usual project and the real time."""

    def __init__(self, port: int = 0, database: Database | None = None) -> None:
        super().__init__("Jira", port)
        self.database = database or Database(lambda: datetime.now(UTC), site.usual())
        self.lock = Lock()
        for verb, path, name in _ROUTES:
            answer = partial(self.answer, name)
            self.app.add_url_rule(PREFIX + path, f"{verb} {path}", answer, methods=[verb])
        self.app.register_error_handler(Fault, lambda fault: (jsonify(fault.body), fault.status))
        self.app.register_error_handler(HTTPException, _http_error)
        self.app.register_blueprint(self._pages())

    def answer(self, name: str, /, **from_path: Any) -> Response:
        caller = self.caller()
        with self.lock:
            result = getattr(self.call(caller), name)(**from_path)
        usual = HTTPStatus.NO_CONTENT if result is None else HTTPStatus.OK
        body, status = result if isinstance(result, tuple) else (result, usual)
        return Response(
            "" if body is None else json.dumps(body),
            status,
            {"X-Seraph-LoginReason": "OK"} if caller else {},
            content_type="application/json;charset=UTF-8",
        )

    def call(self, caller: Account | None) -> Call:
        views = Views(self.database, caller, request.host_url.rstrip("/") + PREFIX)
        return Call(self.database, caller, views)

    def caller(self) -> Account | None:
        """Takes a token as Bearer, or as the password that goes with its account's address."""
        if "Authorization" not in request.headers:
            return None
        if given := request.authorization:
            account = BY_API_KEY.get(given.token or given.password or "")
            if account and given.username in (None, account.login, account.name):
                return account
        reason = "Unknown token. Here, each account's token is its name."
        raise Fault(reason, HTTPStatus.UNAUTHORIZED)

    def _pages(self) -> Blueprint:
        pages = Blueprint("pages", __name__, template_folder="templates")
        target = next(f for f in self.database.site.fields if f.widget == "multiversion")

        @pages.get("/")
        def front_page() -> str:
            with self.lock:
                issues = self.database.searchable(None)
            return render_template("issues.html", issues=issues[::-1], target=target.id)

        @pages.get("/browse/<key>")
        def browse(key: str) -> tuple[str, int]:
            if issue := self.database.find(key, None):
                fields = [each for each in self.database.site.fields if each.editable]
                return render_template("issue.html", issue=issue, fields=fields), HTTPStatus.OK
            reason = "The issue does not exist, or is not public."
            return render_template("no_bug.html", reason=reason), HTTPStatus.NOT_FOUND

        return pages


def _http_error(error: HTTPException) -> tuple[Response, int]:
    return jsonify(Fault(str(error.description)).body), error.code or HTTPStatus.BAD_REQUEST
