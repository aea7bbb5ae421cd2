"""The `backports` section."""

from collections.abc import Collection
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from crdtrack.config import fields
from crdtrack.config.section import Section
from crdtrack.config.streams import main_product
from crdtrack.model.releases import Release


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
