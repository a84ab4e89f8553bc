"""JSON Schemas that tasks give for submissions and for the arguments of tools."""

import json
from collections.abc import Iterator
from functools import lru_cache

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from domain.errors import BadInput


# Checking a schema takes milliseconds, and a benchmark's thousands of tasks share a few.
@lru_cache(maxsize=256)
def check_schema(text: str) -> None:
    schema = json.loads(text)
    if not isinstance(schema, dict):
        raise BadInput('this is not a JSON Schema. Write an object, such as {"type": "object"}.')
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise BadInput(f"this is not a JSON Schema: at {error.json_path}, {error.message[:200]}. Mend that.") from None
    for reference in _references(schema):
        if not reference.startswith("#"):
            raise BadInput(f"it refers to {reference}, which is never fetched. Put that part under `$defs`.")


def _references(part: object) -> Iterator[str]:
    if isinstance(part, dict) and isinstance(reference := part.get("$ref"), str):
        yield reference
    if isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _references(each)
