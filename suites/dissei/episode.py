"""The record that Dissei's own `dataroom` command keeps of an attempt, out of the agent's reach."""

import json
from dataclasses import dataclass
from typing import Any

from tieout import AttemptRecord
from tieout.domain.records import Json

FOLDER = "/var/lib/dissei/episode/"
"""No other will do: the agent can write to folders that are kept too."""
SUBMIT = "submit_answer"
READS = {"get_exhibit": ("exhibit", "exhibit_id"), "view_timeline": ("timeline", "anchor")}


@dataclass(frozen=True)
class Episode:
    answer: str
    state: Json
    calls: list[Json]

    @property
    def is_submitted(self) -> bool:
        """Whether the answer was really submitted, and not planted or edited afterwards."""
        is_finished = self.state.get("finished") and any(call.get("name") == SUBMIT for call in self.calls)
        return bool(is_finished and self.answer and self.answer == str(self.state.get("submitted_answer")).strip())

    def retrieved(self, budget: int) -> set[str]:
        """What was read within the budget and before submitting, as `exhibit:2` or `timeline:2022-09`."""
        found = set()
        for call in self.calls:
            result = _object(call.get("result"))
            if call.get("name") == SUBMIT or not budget:
                break
            budget -= result.get("error") != "tool_budget_exhausted"
            if call.get("name") in READS and "content" in result and not result.get("error"):
                kind, key = READS[call["name"]]
                found.add(f"{kind}:{(_object(call.get('args')) | result).get(key)}")
        return found


async def episode_of(record: AttemptRecord) -> Episode | None:
    files = {
        path.removeprefix(FOLDER): await record.text(content) or ""
        for path, content in record.result.artifacts.items()
        if path.startswith(FOLDER)
    }
    if not files:
        return None
    calls = [call for line in files.get("tool_calls.jsonl", "").split("\n") if (call := _parsed(line))]
    return Episode(files.get("answer.md", "").strip(), _parsed(files.get("dataroom_state.json", "")), calls)


def _parsed(text: str) -> Json:
    try:
        return _object(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
