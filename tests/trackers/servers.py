"""Each tracker as the contract suite sees it: its values, its adapter, and a person who uses it."""

from contextlib import contextmanager
from dataclasses import dataclass

from crdtrack.config.trackers import JiraConfig
from crdtrack.demo.jira import person as jira_person
from crdtrack.demo.jira.site import EMBARGO, PROJECT
from crdtrack.demo.standins import INSIDERS
from crdtrack.model.bugs import LARGEST_BUG_ID, BugAccess, BugKey
from crdtrack.trackers.bugzilla.tracker import BugzillaTracker
from crdtrack.trackers.jira.site import JiraSite, as_plain_text
from tests.support.jira import JiraStandIn
from tests.support.live_bugzilla import Server, bugzilla_server


@contextmanager
def running(name, jira_spec):
    """`name` is jira-FLAVOUR, or a kind of Bugzilla and its protocol."""
    kind, _, variant = name.partition("-")
    if kind != "jira":
        with bugzilla_server(kind) as server:
            yield Bugzilla(**vars(server), protocol=variant)
        return
    with JiraStandIn(variant == "cloud", spec=jira_spec) as standin:
        standin.page_size = 5
        values = {"product": PROJECT, "severity": "Important", "group": EMBARGO}
        yield Jira(standin.url, "bot", "human", variant, **values)


@dataclass(frozen=True)
class Bugzilla(Server):
    protocol: str = "rest"

    absent, absence = LARGEST_BUG_ID, BugAccess.MISSING
    duplicate, other_product = "DUPLICATE", "Unheard of"

    def connect(self, key, _monkeypatch, release_field=None):
        field = release_field or self.release_field
        return BugzillaTracker(self.url, key, field, protocol=self.protocol, flavour=self.flavour)

    def place(self):
        return {"product": self.product, "op_sys": "All", "platform": "All"}


class Jira(Server):
    absent, absence = BugKey(f"{PROJECT}-999999"), BugAccess.PRIVATE
    duplicate, other_product = "Duplicate", "UNHEARD"

    def connect(self, key, monkeypatch, **settings):
        monkeypatch.setenv(JiraConfig.key_variable, key)
        user = f"{key}@example.com" if self.flavour == "cloud" else None
        section = JiraConfig(url=self.url, user=user, comment_group=INSIDERS, **settings)
        return JiraSite(section, (self.product,)).connect(lambda _: None)

    @property
    def person(self):
        return JiraPerson(self.url, self.person_key)

    def place(self):
        return {"project": self.product}


class JiraPerson(jira_person.Person):
    """Takes the words that Bugzilla's does."""

    def file(self, summary, groups=(), **given):
        unset = {name: None for name in ("target", "qa_contact") if given.get(name) in ("", "---")}
        return super().file(summary, **given | unset | ({"security": groups[0]} if groups else {}))

    def update(self, key, /, **given):
        if isinstance(given.get("comment"), dict):
            self.comment(key, given.pop("comment")["body"], INSIDERS)
        super().update(key, **given)

    def mark_duplicate(self, key, /, *, of):
        self.link("Duplicate", key, of)
        self.update(key, status="Closed", resolution="Duplicate")

    def attach_pull_request(self, key, /, url):
        self.remote_link(key, url)

    def comments(self, key, /):
        return list(map(as_plain_text, super().comments(key)))
