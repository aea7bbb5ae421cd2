"""The `bugzilla` section."""

import re
from datetime import timedelta
from typing import Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from crdtrack.config import fields
from crdtrack.config.fields import BUGZILLA_KEY_VARIABLE, Section, read_secret
from crdtrack.model.bugs import LARGEST_BUG_ID, Workflow
from crdtrack.model.errors import BadInput
from crdtrack.model.writes import Action, Limits

_API_ADDRESS = re.compile(r"/(rest|rest\.cgi|xmlrpc\.cgi)$")
_BUG_NUMBER = re.compile(r"(?:(?:bug|bz|rhbz) ?)?#?(\d{1,10})", re.ASCII | re.IGNORECASE)
_CHOSEN_FOR_EACH_BUG = frozenset(
    {"product", "component", "sub_components", "version", "summary", "description", "comment"}
)


class WorkflowConfig(Section):
    on_qa: str = Workflow.on_qa
    verified: str = Workflow.verified
    failed_qa: str = Workflow.failed_qa
    after_verified: tuple[str, ...] = Workflow.after_verified
    shipped: tuple[str, ...] = Workflow.shipped
    fixed: tuple[str, ...] = Workflow.fixed

    @model_validator(mode="after")
    def _statuses_differ(self) -> Self:
        statuses = (self.on_qa, self.verified, self.failed_qa, *self.after_verified)
        if len(set(statuses)) < len(statuses):
            raise ValueError("names one status twice")
        return self

    def as_workflow(self) -> Workflow:
        return Workflow(**dict(self))


class BugzillaConfig(Section):
    url: fields.HttpUrl
    product: str = "OpenShift Container Platform"
    products: dict[str, str] = Field(default_factory=dict)
    release_field: str = "target_milestone"
    workflow: WorkflowConfig = WorkflowConfig()
    protocol: Literal["rest", "xmlrpc"] = "rest"
    flavour: Literal["auto", "upstream", "redhat"] = "auto"
    timeout: fields.Duration = timedelta(seconds=20)
    api_key_file: fields.LocalPath | None = None
    schedule: fields.Schedule = "*/5 * * * *"
    write: bool = False
    actions: frozenset[Action] = frozenset({Action.VERIFY, Action.NOTIFY})
    components: tuple[str, ...] = ()
    qa_contacts: tuple[str, ...] = ()
    max_writes: int = Field(default=25, ge=1)
    private_comments: bool = False
    new_bug_fields: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("new_bug_fields")
    @classmethod
    def _leaves_our_fields(cls, given: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(_CHOSEN_FOR_EACH_BUG.intersection(given)):
            raise ValueError(f"cannot set {taken[0]}, which crdtrack chooses for each bug")
        return given

    @property
    def limits(self) -> Limits:
        return Limits(self.actions, self.components, self.qa_contacts)

    @property
    def site(self) -> str:
        return _API_ADDRESS.sub("", self.url.rstrip("/"))

    def api_key(self) -> str | None:
        return read_secret(BUGZILLA_KEY_VARIABLE, self.api_key_file)

    def bug_url(self, bug: int) -> str:
        return f"{self.site}/show_bug.cgi?id={bug}"

    def bug_number(self, text: str) -> int:
        """From a number, or the address of a bug in this Bugzilla. No error repeats the address."""
        text = text.strip()
        if "://" in text:
            text = self._number_in(text)
        match = _BUG_NUMBER.fullmatch(text)
        if not match or not 1 <= int(match[1]) <= LARGEST_BUG_ID:
            raise BadInput(f"name a bug by its number, or as {self.bug_url(1234)}")
        return int(match[1])

    def _number_in(self, url: str) -> str:
        try:
            given, own = urlsplit(url), urlsplit(self.site)
        except ValueError:
            return ""
        if given.netloc.lower() != own.netloc.lower():
            raise BadInput(f"that address is not in the configured Bugzilla, {self.site}")
        if given.path.endswith("/show_bug.cgi"):
            return " ".join(parse_qs(given.query).get("id", []))
        return given.path.rstrip("/").rpartition("/")[2]
