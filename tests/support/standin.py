"""The demo's Bugzilla stand-in, with what only tests need: XML-RPC and other set-ups."""

from copy import deepcopy
from datetime import UTC, datetime
from functools import partial
from xml.parsers.expat import ExpatError
from xmlrpc import client as xmlrpc

from flask import Response, request

from crdtrack.demo.bugzilla import person, server, site, values
from crdtrack.demo.bugzilla.api import Api
from crdtrack.demo.bugzilla.values import Fault
from crdtrack.demo.standins import EMBARGOED
from crdtrack.model.errors import Refused
from tests.support.redhat import GITHUB, SUB_COMPONENTS, RedHatApi

_EMPTY = {"bugs": {}, "last_comment_id": 0, "last_flag_id": 0}


class StandIn(server.StandIn):
    """`products` names further products, or the usual one, each with further versions.

    `components` and `resolutions` are added to the usual ones, and `statuses` renames some.
    """

    def __init__(
        self,
        port=0,
        clock=lambda: datetime.now(UTC),
        products=None,
        *,
        components=(),
        statuses=None,
        resolutions=(),
        red_hat=False,
    ):
        setup = site.Site(
            site.products(products or {}, (*components, *(SUB_COMPONENTS if red_hat else ()))),
            tuple((statuses or {}).get(name, name) for name in site.USUAL.statuses),
            (*site.RESOLUTIONS, *resolutions),
        )
        api = (RedHatApi if red_hat else Api)(clock, setup)
        super().__init__(port, api)
        self._database = api._database
        endpoint = partial(_serve_xmlrpc, api)
        self.app.add_url_rule("/xmlrpc.cgi", "xmlrpc", endpoint, methods=["HEAD", "POST"])

    @property
    def contents(self):
        """All that requests can change. Setting None empties it."""
        return {name: getattr(self._database, name) for name in _EMPTY}

    @contents.setter
    def contents(self, contents):
        vars(self._database).update(contents or deepcopy(_EMPTY))


def _serve_xmlrpc(api):
    # Faults go out as HTTP 200 too, and stored control characters as XML that nobody can parse.
    document = xmlrpc.dumps(_answer(api, request.get_data()), methodresponse=True)
    return Response(document, content_type="text/xml")


def _answer(api, document):
    try:
        arguments, method = xmlrpc.loads(document, use_builtin_types=True)
    except (ExpatError, ValueError, xmlrpc.Error):
        return xmlrpc.Fault("Client", "The request is not XML-RPC.")
    try:
        params = values.mapping("The argument", arguments[0] if arguments else {})
        result = api.call(method or "", params, request.headers.get("Authorization", ""))
        return (_without_nulls(result),)
    except Fault as fault:
        return xmlrpc.Fault(int(fault.code), str(fault))


def _without_nulls(value):
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value]
    return value


class Person(person.Person):
    """Does more to bugs than the demo's story needs, and can use Red Hat's Bugzilla."""

    def __init__(self, url, key="human", *, red_hat=False):
        super().__init__(url, key)
        self._red_hat = red_hat
        if red_hat:
            self.release_field = "target_release"

    def clone(self, bug_id, /, **fields):
        if self._red_hat:
            parts = self.bug(bug_id)["sub_components"]
            fields = {"cf_clone_of": bug_id, "sub_components": parts} | fields
        return super().clone(bug_id, **fields)

    def retarget(self, bug_id, /, target):
        self.update(bug_id, **{self.release_field: target})

    def retitle(self, bug_id, /, summary):
        self.update(bug_id, summary=summary)

    def close(self, bug_id, /, resolution, status=site.CLOSED):
        self.update(bug_id, status=status, resolution=resolution)

    def mark_duplicate(self, bug_id, /, *, of):
        self.update(bug_id, dupe_of=of)

    def restrict(self, bug_id, /):
        """Hide the bug from all but `human`, `admin` and the people named on it."""
        self.update(bug_id, groups=[EMBARGOED])

    def attach_pull_request(self, bug_id, /, url):
        """Under See Also; or on Red Hat's as an external bug, which only XML-RPC can add."""
        if not self._red_hat:
            self.update(bug_id, see_also=[url])
            return
        link = {"ext_type_url": GITHUB, "ext_bz_bug_id": url.removeprefix(GITHUB)}
        params = {"bug_ids": [bug_id], "external_bugs": [link]}
        call = xmlrpc.dumps((params,), "ExternalBugs.add_external_bug")
        try:
            xmlrpc.loads(self._request("POST", "xmlrpc.cgi", data=call.encode()).text)
        except xmlrpc.Fault as fault:
            raise Refused(f"Bugzilla error {fault.faultCode}: {fault.faultString}") from None

    def bugs(self):
        """All that this person may see, by number."""
        found = []
        query = "bug?include_fields=_all&order=bug_id&f1=bug_id&o1=greaterthan&v1="
        while page := self._send("GET", f"{query}{found[-1]['id'] if found else 0}")["bugs"]:
            found += page
        return found

    def _log_in(self, session):
        if self._red_hat:
            session.headers["Authorization"] = f"Bearer {self._key}"
        else:
            super()._log_in(session)
