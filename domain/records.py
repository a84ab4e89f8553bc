"""What all records have in common: they are frozen, strict about keys, and can be digested."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import to_jsonable_python

from tieout.domain.errors import suggest

Json = dict[str, Any]


class Record(BaseModel):
    """A frozen pydantic model that refuses unknown keys."""

    # A command uses few of the records that it imports, so each one's validator is built at its first use.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: object) -> object:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in given:
                if key not in cls.__pydantic_fields__:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.__pydantic_fields__)}")
        return given


def text_or_json(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(*values: object) -> str:
    """A digest of records and plain values that does not depend on the order of keys.

    Fields at their default are left out, so that a release which adds a field keeps stored digests valid.
    """
    plain = to_jsonable_python(
        [value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value for value in values]
    )
    return content_digest(json.dumps(plain, sort_keys=True).encode())
