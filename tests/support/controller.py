"""A loopback release controller, which answers in the real one's formats."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.registry import LoopbackServer, Reply

_NEVER = "0001-01-01T00:00:00Z"


def text_reply(status, text, **headers):
    """As Go's `http.Error` writes it."""
    headers = {"Content-Type": "text/plain; charset=utf-8", **headers}
    return Reply(status, f"{text}\n".encode(), headers)


def json_reply(document):
    return Reply(200, json.dumps(document).encode(), {"Content-Type": "application/json"})


class FakeController(LoopbackServer):
    """Set a switch at any time, and set it back to recover.

    down       drop every connection without a word
    intercept  a function from a Request to a Reply, or to None for the usual one
    """

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self._streams = {}
        self._changelogs = {}

    def add_stream(self, stream):
        """A stream that has never been added or published to is unknown, and answers 404."""
        return self._streams.setdefault(stream, {})

    def publish(self, stream, name, pull_spec, phase="Accepted"):
        """The latest name is the newest. Publish a name again to change its phase."""
        tag = {"name": name, "phase": str(phase), "pullSpec": pull_spec, "downloadURL": ""}
        self.add_stream(stream)[name] = tag

    def prune(self, stream, name):
        """Its changelogs go with it."""
        del self._streams[stream][name]

    def set_changelog(self, old, new, commits):
        """Each commit is a dict of any of `images`, `subject`, `pull`, `bugs` and `url`."""
        self._changelogs[old, new] = [_updated_image(**commit) for commit in commits]

    def serve(self, request):
        url = urlsplit(request.path)
        match url.path.split("/")[1:]:
            case ["api", "v1", "releasestream", stream, "tags"]:
                return self._tags(unquote(stream))
            case ["api", "v1", "releasestreams", "all"]:
                return json_reply({s: [*reversed(t)] or None for s, t in self._streams.items()})
            case ["changelog"] if "format=json" in url.query:
                query = parse_qs(url.query)
                return self._changelog(query["from"][0], query["to"][0])
        return text_reply(404, "404 page not found")

    def _tags(self, stream):
        if stream not in self._streams:
            return text_reply(404, f"Unable to find release {stream}")
        tags = [*reversed(self._streams[stream].values())]
        return json_reply({"name": stream, "tags": tags or None})

    def _changelog(self, old, new):
        for name in (old, new):
            if not any(name in tags for tags in self._streams.values()):
                return text_reply(400, f"could not find tag: {name}")
        updated = self._changelogs.get((old, new))
        names = {"from": "", "to": ""} if updated is None else {"from": old, "to": new}
        ends = {end: {"name": name, "created": _NEVER, "digest": ""} for end, name in names.items()}
        return json_reply(ends | ({"updatedImages": updated} if updated else {}))


def _updated_image(images=("component",), subject="A change", pull="", bugs=(), url=""):
    commit = {
        "bugs": {str(b): f"https://bugzilla.example.test/{b}" for b in bugs if isinstance(b, int)},
        "issues": {b: f"https://jira.example.test/browse/{b}" for b in bugs if isinstance(b, str)},
        "subject": subject,
        "pullID": int(pull.rpartition("/")[2] or 0),
        "pullURL": pull,
        "commitURL": url,
    }
    return {
        "name": images if isinstance(images, str) else ", ".join(images),
        "path": pull and f"{pull.partition('/pull/')[0]}/tree/{'0' * 40}",
        "commits": [{key: value for key, value in commit.items() if value}],
    }
