"""Reading pages and sending their forms through Flask's client."""

import re
from collections import Counter
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

from jinja2 import StrictUndefined

from crdtrack.access.actions import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app
from tests.support.signing_in import sign_in

_INLINE = ("a", "b", "code", "wbr", "time")


class Page(HTMLParser):
    def __init__(self, reply):
        super().__init__()
        self.status, self.html, self.path = reply.status_code, reply.text, reply.request.path
        self.url = reply.request.full_path
        self.tags, self.forms, self._text = [], {}, []
        self.buttons, self._button = [], None
        self.feed(self.html)
        self.text = " ".join("".join(self._text).split())
        self.links = [attributes["href"] for tag, attributes in self.tags if tag == "a"]

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.append((tag, attributes))
        self._text.append("" if tag in _INLINE else " ")
        if tag == "form":
            self._action = attributes.get("action", "")
            self._fields = self.forms[self._action] = {}
        elif tag == "button":
            self._button = len(self._text)
        elif tag == "textarea":
            self._textarea = attributes["name"], len(self._text)
        elif tag == "select":
            self._select = attributes["name"]
        elif tag == "datalist":
            self._select = None
        elif tag == "option" and self._select:
            if self._select not in self._fields or "selected" in attributes:
                self._fields[self._select] = attributes.get("value", "")
        elif tag == "input" and (attributes.get("type") != "checkbox" or "checked" in attributes):
            self._fields[attributes["name"]] = attributes.get("value", "")

    def handle_endtag(self, tag):
        if tag == "button":
            label = " ".join("".join(self._text[self._button :]).split())
            self.buttons.append((label, self._action, self._fields))
        elif tag == "textarea":
            name, start = self._textarea
            self._fields[name] = "".join(self._text[start:]).strip()

    def form_with(self, label):
        """The address and fields of the first form with this button."""
        found = [(action, fields) for text, action, fields in self.buttons if text == label]
        assert found, f"no button {label!r} in: {self.text}"
        return found[0]

    def handle_data(self, data):
        self._text.append(data)


class Browser:
    """Someone who has signed in."""

    def __init__(self, world, role="qe", sees_restricted=False):
        self.app = create_app(world.service)
        self.app.jinja_env.undefined, self.app.testing = StrictUndefined, True
        self.client = self.app.test_client()
        owner = Actor(f"reader-{uuid4().hex[:6]}", Role(role), sees_restricted)
        self.token = create_token(world.service, SERVICE, owner)
        sign_in(self.client, self.token)

    def open(self, url, **request):
        return Page(self.client.get(url, follow_redirects=True, **request))

    def submit(self, page, ending, **typed):
        """The page's form whose address ends so."""
        (action,) = [action for action in page.forms if action.endswith(ending)]
        data = page.forms[action] | typed
        return Page(self.client.post(action, data=data, follow_redirects=True))

    def press(self, page, label, **typed):
        action, fields = page.form_with(label)
        return Page(self.client.post(action, data=fields | typed, follow_redirects=True))

    def crawl(self):
        """Every page that links lead to. Of those that only their filters tell apart, a few."""
        found, waiting, kinds = {}, ["/"], Counter()
        while waiting:
            url = waiting.pop()
            parts = urlsplit(url)
            is_one_of_many = parts.query or parts.path.startswith(("/builds/", "/operators/"))
            shape = re.sub(r"(?<=^/builds/).*|(?<=^/operators/).*", "", parts.path)
            kind = (shape, *parse_qs(parts.query)) if is_one_of_many else url
            if url not in found and kinds[kind] < 3:
                kinds[kind] += 1
                found[url] = page = self.open(url)
                waiting += [u for u in page.links if u[0] == "/" and not u.startswith("/api/")]
        return found
