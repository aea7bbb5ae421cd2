"""The `bugzilla` and `jira` sections, and the keys that they share."""

import re
from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from crdtrack.config import fields
from crdtrack.config.fields import BUGZILLA_KEY_VARIABLE, Section, read_secret
from crdtrack.model.bugs import KEY_PATTERN, Workflow
from crdtrack.model.writes import Action, Limits


class WorkflowConfig(Section):
    on_qa: str = "ON_QA"
    verified: str = "VERIFIED"
    failed_qa: str = "ASSIGNED"
    after_verified: tuple[str, ...] = ("RELEASE_PENDING",)
    shipped: tuple[str, ...] = ("ERRATA",)
    fixed: tuple[str, ...] = ("CURRENTRELEASE", "NEXTRELEASE", "FIXED")

    @model_validator(mode="after")
    def _statuses_differ(self) -> Self:
        statuses = (self.on_qa, self.verified, self.failed_qa, *self.after_verified)
        if len(set(map(str.casefold, statuses))) < len(statuses):
            raise ValueError("names one status twice")
        return self

    def as_workflow(self) -> Workflow:
        return Workflow(**{name: getattr(self, name) for name in WorkflowConfig.model_fields})


class TrackerConfig(Section):
    """The keys that any tracker's section has. The features read no others."""

    product_key: ClassVar[str]
    """The key that names the tracker's product for our main one."""
    key_variable: ClassVar[str]
    """The environment variable that holds the API key."""
    chosen_fields: ClassVar[frozenset[str]]
    """Those of a new bug that `new_bug_fields` cannot set."""

    url: fields.HttpUrl
    products: dict[str, str] = Field(default_factory=dict)
    timeout: fields.Duration = timedelta(seconds=20)
    schedule: fields.Schedule = "*/5 * * * *"
    write: bool = False
    actions: frozenset[Action] = frozenset({Action.VERIFY, Action.NOTIFY})
    components: tuple[str, ...] = ()
    qa_contacts: tuple[str, ...] = ()
    max_writes: int = Field(default=25, ge=1)
    private_comments: bool = False
    new_bug_fields: dict[str, JsonValue] = Field(default_factory=dict)
    release_field: str

    @field_validator("new_bug_fields")
    @classmethod
    def _leaves_our_fields(cls, given: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(cls.chosen_fields.intersection(given)):
            raise ValueError(f"cannot set {taken[0]}, which crdtrack chooses for each bug")
        return given

    def api_key(self) -> str | None:
        raise NotImplementedError

    def limits(self, section: str) -> Limits:
        return Limits(section, self.actions, self.components, self.qa_contacts)


class BugzillaConfig(TrackerConfig):
    product_key: ClassVar[str] = "product"
    key_variable: ClassVar[str] = BUGZILLA_KEY_VARIABLE
    chosen_fields: ClassVar[frozenset[str]] = frozenset(
        {"product", "component", "sub_components", "version", "summary", "description", "comment"}
    )

    product: str = "OpenShift Container Platform"
    release_field: str = "target_milestone"
    workflow: WorkflowConfig = WorkflowConfig()
    protocol: Literal["rest", "xmlrpc"] = "rest"
    flavour: Literal["auto", "upstream", "redhat"] = "auto"
    api_key_file: fields.LocalPath | None = None

    def api_key(self) -> str | None:
        return read_secret(self.key_variable, self.api_key_file)


def _project_key(text: str) -> str:
    if not re.fullmatch(KEY_PATTERN, f"{text}-1"):
        raise ValueError("must be a project's key, such as OCPBUGS")
    return text.upper()


ProjectKey = Annotated[str, AfterValidator(_project_key)]


class JiraWorkflowConfig(WorkflowConfig):
    verified: str = "Verified"
    after_verified: tuple[str, ...] = ("Release Pending",)
    closed: tuple[str, ...] = ("Closed",)
    """The statuses that end an issue even if it is given no resolution."""
    shipped: tuple[str, ...] = ("Done-Errata", "Errata")
    fixed: tuple[str, ...] = ("Done", "Current Release", "Fixed")
    duplicate: str = "Duplicate"


class JiraConfig(TrackerConfig):
    product_key: ClassVar[str] = "project"
    key_variable: ClassVar[str] = "CRDTRACK_JIRA_TOKEN"
    chosen_fields: ClassVar[frozenset[str]] = frozenset(
        {"project", "issuetype", "components", "versions", "summary", "description"}
    )

    project: ProjectKey = "OCPBUGS"
    products: dict[str, ProjectKey] = Field(default_factory=dict)
    user: str | None = None
    token_file: fields.LocalPath | None = None
    workflow: JiraWorkflowConfig = JiraWorkflowConfig()
    release_field: str = "Target Version"
    qa_contact_field: str = "QA Contact"
    severity_field: str = "Severity"
    whiteboard_field: str = "Whiteboard"
    issue_type: str = "Bug"
    comment_group: str = "Red Hat Employee"
    search_lag: fields.Duration = timedelta(minutes=5)

    @field_validator("url")
    @classmethod
    def _is_the_front_page(cls, url: str) -> str:
        if urlsplit(url).query or urlsplit(url).fragment:
            raise ValueError("must hold no query: give the address of Jira's front page")
        return re.sub(r"(/rest/api/\w+)?/*$", "", url, count=1)

    def api_key(self) -> str | None:
        return read_secret(self.key_variable, self.token_file)
