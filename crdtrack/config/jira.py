"""The `jira` section. Its defaults are OpenShift's conventions."""

import re
from datetime import timedelta
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from crdtrack.config import fields
from crdtrack.config.bugzilla import TrackerConfig, WorkflowConfig
from crdtrack.config.fields import read_secret
from crdtrack.model.bugs import KEY_PATTERN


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
