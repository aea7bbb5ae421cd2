"""What every part of the config file has in common."""

from collections.abc import Collection, Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from crdtrack.model.text import did_you_mean


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        refuse_unknown_keys(data, cls.model_fields)
        # A key whose entries are all commented out reads as null.
        return {key: value for key, value in data.items() if value is not None}

    def require_one_of(self, *keys: str) -> None:
        if sum(bool(getattr(self, key)) for key in keys) != 1:
            raise needs_one_of(*keys)


def refuse_unknown_keys(given: Iterable[object], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            hint = did_you_mean(str(key), known) or f"; the keys here are {', '.join(known)}"
            raise ValueError(f"unknown key {key!r}{hint}")


def needs_one_of(*keys: str) -> ValueError:
    return ValueError(f"needs exactly one of {', '.join(keys[:-1])} and {keys[-1]}")
