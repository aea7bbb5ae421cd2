"""The world with its bugs in Jira."""

from contextlib import closing, contextmanager

from crdtrack.demo.stage import Receiver
from tests.support.jira import JiraStandIn
from tests.support.shortcuts import call_app, shortcut
from tests.support.world import Clock, World, new_database, running_world

TRACKERS = ("bugzilla", "jira-cloud", "jira-data-center")


class JiraWorld(World):
    """`jira` has the switches, and `person` is Jira's. It reaches Jira at `front.url`."""

    def __init__(self, folder, jira, front, receiver, now=None, database=None):
        self.jira = jira
        super().__init__(folder, jira, front, receiver, now, database)
        self.person = jira.person

    def configure(self, **settings):
        if "jira" not in self.settings:
            url = self.settings.pop("bugzilla")["url"]
            self.settings["jira"] = jira_section(self.jira, url=url)
        super().configure(**settings)

    def configure_jira(self, **settings):
        self.configure(jira=self.settings["jira"] | settings)


def jira_section(jira, **settings):
    return jira.settings | {"token_file": "key", "write": True} | settings


@contextmanager
def running_jira(cloud=True, **options):
    """Requests skip the socket, unless a fault is planned: that may have to hang up."""
    with JiraStandIn(cloud, **options) as jira:

        def answer(call):
            return None if jira.has_plans else call_app(jira.app, jira.url, call)

        with shortcut(jira.url, answer):
            yield jira


@contextmanager
def world_on(tracker, folder, **options):
    """`tracker` is one of TRACKERS, and `options` are its stand-in's."""
    if tracker == "bugzilla":
        with running_world(folder, **options) as world:
            yield world
        return
    now = Clock()
    with (
        new_database() as url,
        running_jira(tracker == "jira-cloud", clock=now, **options) as jira,
        Receiver() as receiver,
        closing(JiraWorld(folder, jira, jira, receiver, now, url)) as world,
    ):
        yield world
