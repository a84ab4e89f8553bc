"""Tests a value against a JSON Schema."""

import jsonschema
from referencing import Registry

from domain.records import Json

MAX_MESSAGE = 300


def misfit(value: object, schema: Json) -> str | None:
    """Where and how it does not fit."""
    # An empty registry, so that a `$ref` is never fetched.
    validator = jsonschema.Draft202012Validator(schema, registry=Registry())
    fault = jsonschema.exceptions.best_match(validator.iter_errors(value))
    return fault and f"at {fault.json_path}: {fault.message[:MAX_MESSAGE]}"
