"""The table of models that ships inside litellm, read as a file because importing litellm takes seconds."""

import importlib.util
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tieout.domain.model import Model
from tieout.domain.records import Json


@cache
def name() -> str:
    return f"litellm {version('litellm')}'s table"


def entry(model: Model) -> Json:
    """What the table says of a model, or nothing.

    Only an exact entry of the model's own provider: a near name would give another model's price.
    """
    if found := _table().get(model.id):
        return found
    found = _table().get(model.name, {})
    return found if found.get("litellm_provider", "").startswith(model.provider) else {}


@cache
def _table() -> dict[str, Json]:
    spec = importlib.util.find_spec("litellm")
    assert spec and spec.origin
    table: dict[str, Json] = json.loads(
        Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
    )
    return table
