"""What a story does and sees in its tracker. States are spelled as in Bugzilla."""

from typing import NamedTuple

import requests

from tests.support.jira import HUMAN

DUPLICATE = "CLOSED DUPLICATE"


class Write(NamedTuple):
    """What crdtrack did. Only on Jira can a comment and its change of status come apart."""

    comment: str
    is_new: bool = True
    """False if the comment had arrived before."""
    has_moved: bool = True
    """False if no change of status came with it."""


class InBugzilla:
    def __init__(self, world):
        self._world, self._person, self._proxy = world, world.person, world.proxy
        self._seen = 0
        self.configure = world.configure_bugzilla
        self.before_next_write, self.heal = self._proxy.before_next_put, self._proxy.heal
        self.retarget = self._person.retarget

    def state(self, bug):
        fields = self._person.bug(bug)
        return f"{fields['status']} {fields['resolution']}".strip()

    def move(self, bug, state, original):
        if state == DUPLICATE:
            self._person.mark_duplicate(bug, of=original)
        else:
            fields = zip(("status", "resolution"), state.split(), strict=False)
            self._person.update(bug, **dict(fields))

    def duplicate_of(self, bug):
        return self._person.bug(bug)["dupe_of"]

    def inflict(self, fault):
        self._proxy.calls.clear()
        getattr(self._proxy, fault)()

    def held_write(self):
        """A function that delivers the write that was dropped last, or None."""
        held = [call for call in self._proxy.calls if call.is_write]
        return (lambda: self._proxy._forward(held[0])) if held else None

    def new_writes(self, bug):
        ours = [c for c in self._person.all_comments(bug) if c["creator"] == "bot@example.com"]
        new, self._seen = ours[self._seen :], len(ours)
        return [Write(each["text"]) for each in new]


JIRA_FAULTS = {
    "drop_next_put": lambda jira: jira.drop_request(),
    "drop_next_put_reply": lambda jira: jira.lose_reply(),
    "answer_503": lambda jira: jira.fail(503, on=".", times=10**6),
    "drop the transition": lambda jira: jira.drop_request(on="POST .*/transitions"),
    "lose the transition's reply": lambda jira: jira.lose_reply(on="POST .*/transitions"),
    "409": lambda jira: jira.conflict(),
    "429 with no wait": lambda jira: jira.throttle(on="POST /issue/O", times=9),
    "429 with a wait": lambda jira: jira.throttle(60, on="POST .*/transitions", times=9),
    "429 on reading": lambda jira: jira.throttle(1, on="GET", times=2),
    "no transition": lambda jira: jira.workflow.update(ON_QA=[], Verified=[]),
    "expired token": lambda jira: setattr(jira, "expired", True),
    "it vanishes from search": lambda jira: jira.vanished.update(jira.database.ids),
}
_JIRA_STATES = {"CLOSED WONTFIX": ("Closed", "Won't Do"), DUPLICATE: ("Closed", "Duplicate")}


class InJira:
    def __init__(self, world):
        self._jira, self._person = world.jira, world.person
        self._seen, self._comment = 0, None
        self.habits = {}
        """The switches that stay on for the whole story."""
        self.raced_at = None
        """The request just before which a person strikes."""
        self.configure = world.configure_jira

    def heal(self):
        self._jira.heal()
        vars(self._jira).update(self.habits)

    def before_next_write(self, callback):
        self._jira.before(callback, on=self.raced_at)

    def retarget(self, bug, target):
        self._person.update(bug, target=target)

    def state(self, bug):
        values = self._issue(bug).values
        shown = values["status"], values.get("resolution")
        named = (name for name, state in _JIRA_STATES.items() if state == shown)
        return next(named, " ".join(filter(None, shown)).upper())

    def move(self, bug, state, original):
        status, resolution = _JIRA_STATES.get(state, (state, None))
        self._person.update(bug, status=status, resolution=resolution)
        if state == DUPLICATE:
            self._person.link("Duplicate", bug, original)

    def duplicate_of(self, bug):
        links = self._person.bug(bug)["links"]
        return next(key for *link, key in links if link == ["Duplicate", "outwardIssue"])

    def inflict(self, fault):
        self._jira.calls.clear()
        JIRA_FAULTS[fault](self._jira)

    def held_write(self):
        held = [call for call in self._jira.calls if call.is_write and call.status is None]

        def deliver():
            url = f"{self._jira.url}/rest/api/2{held[0].path}"
            login = {"headers": {"Authorization": "Bearer bot"}}
            login = {"auth": ("bot@example.com", "bot")} if self._jira.cloud else login
            requests.post(url, json=held[0].body, timeout=10, **login).raise_for_status()

        return deliver if held else None

    def new_writes(self, bug):
        """Comments and changes are numbered from one sequence."""
        issue, writes = self._issue(bug), []
        moves = [c for c in issue.changes if any(each["field"] == "status" for each in c.items)]
        for event in sorted([*issue.comments, *moves], key=lambda each: each.id):
            if event.author == "bot" and event.id > self._seen:
                self._seen = event.id
                if event not in moves:
                    self._comment = event.body.replace("{noformat}", "").strip()
                    writes.append(Write(self._comment, has_moved=False))
                elif writes and not writes[-1].has_moved:
                    writes[-1] = writes[-1]._replace(has_moved=True)
                else:
                    assert self._comment, "rule 8: a status was changed without a word"
                    writes.append(Write(self._comment, is_new=False))
        return writes

    def _issue(self, bug):
        return self._jira.database.read(bug, HUMAN)
