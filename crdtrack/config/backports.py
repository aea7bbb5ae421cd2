"""The `backports` section."""

from collections.abc import Collection
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from crdtrack.config.section import Section
from crdtrack.model.releases import DEFAULT_PRODUCT, Release


def _release_name(text: str) -> str:
    product, slash, line = text.rpartition("/")
    if release := Release.of(product, line):
        return f"{product}{slash}{release.line}"
    raise ValueError(f"{text!r} is not a release such as 4.3 or openshift/4.3")


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("must be a date such as 2020-05-05") from None


ReleaseName = Annotated[str, AfterValidator(_release_name)]
Day = Annotated[date, BeforeValidator(_day)]


class BackportsConfig(Section):
    end_of_life: dict[ReleaseName, Day] = Field(default_factory=dict)
    digest: bool = True
    digest_hour: int = Field(default=6, ge=0, le=23)

    def supported(self, releases: Collection[Release], today: date) -> list[Release]:
        """Oldest first. A release is still supported on the day of its end of life."""
        products = {release.product for release in releases}
        main = products.pop() if len(products) == 1 else DEFAULT_PRODUCT
        ends = {
            name if "/" in name else f"{main}/{name}": day for name, day in self.end_of_life.items()
        }
        return sorted(each for each in releases if today <= ends.get(str(each), date.max))
