"""The short sections: `backports`, `errata` and `operations`."""

from collections.abc import Collection
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from crdtrack.config import fields
from crdtrack.config.fields import Section, read_secret
from crdtrack.config.streams import main_product
from crdtrack.model.releases import Release

DATABASE_PASSWORD_VARIABLE = "CRDTRACK_DATABASE_PASSWORD"


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("must be a date such as 2020-05-05") from None


Day = Annotated[date, BeforeValidator(_day)]


class BackportsConfig(Section):
    end_of_life: dict[fields.ReleaseName, Day] = Field(default_factory=dict)
    digest: bool = True
    digest_hour: int = Field(default=6, ge=0, le=23)

    def supported(self, releases: Collection[Release], today: date) -> list[Release]:
        """Oldest first. A release is still supported on the day of its end of life."""
        main = main_product(releases)
        ends = {
            name if "/" in name else f"{main}/{name}": day for name, day in self.end_of_life.items()
        }
        return sorted(each for each in releases if today <= ends.get(str(each), date.max))


class ErrataConfig(Section):
    flaw_products: tuple[str, ...] = ("Security Response",)
    attachable: tuple[str, ...] = ("MODIFIED",)
    """The statuses before ON_QA in which a bug is found for an advisory."""


class OperationsConfig(Section):
    database_password_file: fields.LocalPath | None = None
    keep_builds: fields.Duration | None = None

    def database_password(self) -> str | None:
        return read_secret(DATABASE_PASSWORD_VARIABLE, self.database_password_file)
