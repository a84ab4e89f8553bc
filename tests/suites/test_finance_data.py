"""finance-data, on an invented copy."""

import json
import shutil

import pytest

from tests.invented import EQUITY, GOLD_WORKBOOK, PRICE, finance_data
from tests.lab import CHECKOUT, commands, find_tasks, statuses
from tests.provider import verdict
from tieout.adapters.scripted.conversation import use_tool
from tieout.adapters.tasks.benchmark import load_benchmark
from tieout.domain.errors import BadInput
from tieout.domain.grading import Judge
from tieout.graders.versions import verdict_key
from tieout.orchestrator.planning.config import Sweep
from tieout.suites.finance_data.loader import FinanceData

LOOK = "find . -type f | sort; grep -h premium dataroom/apps/mail/*; echo 'The offer is 52.00'"


def load(folder):
    return find_tasks(FinanceData(path=folder).cached_tasks(folder.parent / "cache"))


async def test_the_agent_gets_the_deal_room_and_only_the_judge_gets_the_gold(lab):
    finance_data(lab.folder / "copy")
    read = []

    def judge(conversation):
        if "equity value of" in conversation.text:
            return verdict(0)
        if not conversation.turn:
            source = (
                f"original gold/{GOLD_WORKBOOK}" if "model gives" in conversation.text else "original gold/response.md"
            )
            return use_tool("read", source=source)
        read.append(conversation.text)
        return verdict(1, "52.00")

    lab.provider.script = judge
    tasks = [{"benchmark": "finance-data", "path": "copy"}]
    first, second = await lab.run_all(f"$ {LOOK}", tasks=tasks, judge={"model": "m"})
    assert commands(second)[LOOK].splitlines() == [
        "./dataroom/apps/calendar/deal.ics",
        "./dataroom/apps/chat/deal/messages.json",
        "./dataroom/apps/mail/inbox.mbox",
        "./dataroom/filesystem/models/merger.xlsx",
        "./dataroom/filesystem/target.txt",
        "The board has raised the premium to 30%.",
        "The offer is 52.00",
    ]
    assert statuses(first) == {"ver_price": "met", "ver_equity": "unmet"}
    assert (first["score"], first["passed"], second["score"]) == (0.75, True, 1)
    answer, book = sorted(read, key=lambda text: "model gives" in text)
    assert all(text in answer for text in ("Heron offers $52.00", "40 x 1.3", "low: 51.9; high: 52.1"))
    assert "=40*(1+B1)" in book and "0.3" in book


def test_other_spellings_of_tolerance_and_dependencies_give_the_same_rubric(tmp_path):
    def dotted(written):
        rest = {key: value for key, value in written.items() if key != "tolerance"}
        return rest | {f"tolerance.{key}": value for key, value in written["tolerance"].items()}

    other = json.dumps([dotted(PRICE) | {"dependencies": None}, dotted(EQUITY) | {"dependencies": [0]}])
    usual = load(finance_data(tmp_path / "a"))[0].rubric
    assert load(finance_data(tmp_path / "b", rubric_json=other))[0].rubric == usual
    assert [(each.weight, each.critical, each.depends_on) for each in usual.criteria] == [
        (3, True, ()),
        (1, False, ("ver_price",)),
    ]


def test_a_new_gold_answer_needs_new_verdicts_but_no_new_attempt(tmp_path):
    copies = [finance_data(tmp_path / text, gold_response=text) for text in ("52", "53")]
    # A workbook holds the time at which it was saved.
    shutil.copytree(copies[0] / "reference_folder", copies[1] / "reference_folder", dirs_exist_ok=True)
    old, new = (load(copy)[0] for copy in copies)
    keys = {verdict_key(task.rubric.criteria[0], task.tests, Judge(models={})) for task in (old, new)}
    assert old.version == new.version and len(keys) == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"rubric_json": "[{"}, "row 1: rubric_json: this is not JSON"),
        ({"rubric_json": '[{"verifier_id": "a"}]'}, "item 1: the key 'criteria' is missing"),
        ({"rubric_json": json.dumps([EQUITY])}, "depends on 'ver_price', which is not a criterion"),
        ({"prompt": None}, "the key 'prompt' is missing"),
        ({"task_id": "../out"}, "cannot name a task's folder"),
        ({"task_id": "task_heron_02"}, "more than one task is called"),
        ({"reference_folder": "."}, "holds answers"),
        ({"reference_folder": "deliverable_files"}, "holds answers"),
        ({"reference_folder": "../elsewhere"}, "leads out of"),
        ({"reference_folder": "absent"}, "Download the deal room"),
        ({"deliverable_files": ["absent.xlsx"]}, "absent.xlsx does not exist"),
    ],
)
def test_a_bad_row_is_refused(tmp_path, row, message):
    with pytest.raises(BadInput, match=message):
        load(finance_data(tmp_path / "copy", **row))


@pytest.mark.parametrize(
    "path", [GOLD_WORKBOOK, "reference_folder/filesystem/models/merger.xlsx", "data/train-00000-of-00001.parquet"]
)
def test_a_clone_without_its_large_files_is_refused(tmp_path, path):
    (finance_data(tmp_path / "copy") / path).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(BadInput, match="git lfs pull"):
        load(tmp_path / "copy")


def test_the_example_sweep_fits_the_invented_copy(lab):
    sweep = Sweep.from_file(CHECKOUT / "configs/benchmarks/finance-data.yaml")
    finance_data(lab.folder / "finance-data")
    assert len(find_tasks(load_benchmark(sweep.written.tasks[0], lab.folder).cached_tasks(lab.folder))) == 2
