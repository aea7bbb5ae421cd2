"""What every part of the config file has in common."""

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
        for key in data:
            if key not in cls.model_fields:
                hint = did_you_mean(str(key), cls.model_fields)
                hint = hint or f"; the keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}{hint}")
        # A key whose entries are all commented out reads as null.
        return {key: value for key, value in data.items() if value is not None}

    def require_one_of(self, *keys: str) -> None:
        if sum(bool(getattr(self, key)) for key in keys) != 1:
            raise ValueError(f"needs exactly one of {', '.join(keys[:-1])} and {keys[-1]}")
