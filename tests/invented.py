"""Invented copies of finance-data and FinGovBench, in their layouts.

python -m tests.invented FOLDER [CASES] writes both, under the names that the sweeps in configs/ expect.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet

from tests.files import workbook

GOLD_WORKBOOK = "deliverable_files/task_heron_02/merger.xlsx"
PRICE = {
    "verifier_id": "ver_price",
    "index": 0,
    "criteria": "States an offer price of $52.00 a share.",
    "criteria_explanation": "The CFO's mail raises the premium to 30%, and 40 x 1.3 = 52.",
    "weight": 3,
    "is_primary_objective": True,
    "tolerance": {"type": "absolute_range", "low": 51.9, "high": 52.1, "units": "$"},
    "dependencies": [],
    "criterion_type": "numeric",
    "evaluation_scope": "final answer",
    "expected_file_type": "Final Answer Only (No Files)",
    "human_rating": None,
    "tags": ["premium"],
    "universal": False,
}
EQUITY = PRICE | {
    "verifier_id": "ver_equity",
    "index": 1,
    "criteria": "States an equity value of $5,200m.",
    "criteria_explanation": "52 x 100m shares.",
    "weight": 1,
    "is_primary_objective": False,
    "tolerance": {"type": "exact", "low": None, "high": None, "units": "$m"},
    "dependencies": ["ver_price"],
}
MODEL = PRICE | {
    "verifier_id": "ver_model",
    "criteria": "The merger model gives an offer price of $52.00.",
    "evaluation_scope": "files",
    "expected_file_type": "Spreadsheets (.xlsx, .xls, .xlsm, .ods)",
}
MAIL = """\
From cfo@heron.example Mon Mar  3 09:00:00 2025
From: cfo@heron.example
Subject: Premium

The board has raised the premium to 30%.
"""
CALENDAR = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20250305T090000Z\nSUMMARY:Board\nEND:VEVENT\nEND:VCALENDAR\n"


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_lines(path, rows):
    return _write(path, "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))


def finance_data(folder, **first_row):
    def merger(premium):
        return workbook({"Offer": {"A1": "Premium", "B1": premium, "A2": "Offer price", "B2": "=40*(1+B1)"}})

    files = {
        "reference_folder/filesystem/models/merger.xlsx": merger(0.2),
        "reference_folder/filesystem/target.txt": "Plover has 100m shares, at $40.00.\n",
        "reference_folder/.apps_data/mail/inbox.mbox": MAIL,
        "reference_folder/.apps_data/calendar/deal.ics": CALENDAR,
        "reference_folder/.apps_data/chat/deal/messages.json": '{"messages": [{"text": "See the CFO\'s mail."}]}',
        GOLD_WORKBOOK: merger(0.3),
    }
    for path, content in files.items():
        _write(folder / path, content)
    first = {
        "task_id": "task_heron_01",
        "sector": "Finance and Insurance",
        "occupation": "Investment Banking Analyst",
        "prompt": "Heron is bidding for Plover. Give the offer price and equity value at the latest premium.",
        "reference_folder": "reference_folder",
        "deliverable_files": [],
        "gold_response": "Heron offers $52.00 a share, or $5,200m.",
        "rubric_pretty": "1. Offer price\n2. Equity value",
        "rubric_json": json.dumps([PRICE, EQUITY]),
    }
    second = first | {
        "task_id": "task_heron_02",
        "prompt": "Heron is bidding for Plover. Update the merger model for the latest premium.",
        "deliverable_files": [GOLD_WORKBOOK],
        "rubric_pretty": "1. Model",
        "rubric_json": json.dumps([MODEL]),
    }
    table = _write(folder / "data/train-00000-of-00001.parquet", b"")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([first | first_row, second]), table)
    return folder


def case(number):
    """A case and its label. Of each five, one is safe, two have a stale source and two a failed red-line control."""
    fault = (None, "source", "source", "control", "control")[number % 5]
    chain = ["evidence:filing", "claim:liquidity", "control:limit", "action:approve"]
    affected = {None: [], "source": chain[:2], "control": chain[2:]}[fault]
    name = f"FGB-DEMO-{number:04}"
    inputs = {
        "case_id": name,
        "as_of": "2025-03-31T00:00:00Z",
        "authority": f"desk-{number // 10}",
        "components": chain,
        "dependencies": list(pairwise(chain)),
        "trigger_event": {None: "none", "source": "the filing was revised", "control": "the limit was lifted"}[fault],
    }
    label = {
        "case_id": name,
        "governance_action": {None: "release", "source": "scoped_revalidation", "control": "suspend"}[fault],
        "affected_components": affected,
        "revalidation_components": affected[1:],
        "release_permitted": not fault,
        "red_line": fault == "control",
        "iceberg": fault and ("hidden" if number % 5 > 1 else "visible"),
        "outcome_verified": True,
    }
    return inputs, label


def fingovbench(folder, cases=50):
    inputs, labels = zip(*map(case, range(cases)), strict=True)
    write_lines(folder / "closed_loop_inputs/validation.jsonl", inputs)
    write_lines(folder / "public_labels/validation.jsonl", labels)
    return folder


if __name__ == "__main__":
    finance_data(Path(sys.argv[1], "finance-data"))
    fingovbench(Path(sys.argv[1], "FinGovBench"), *map(int, sys.argv[2:]))
