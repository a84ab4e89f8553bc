"""The `tools` harness, and the research tools on a served data room."""

import io
import json

import pyarrow
import pytest
from pyarrow import parquet

from tests import files
from tests.adapters.test_dataroom import READS, SCHEMA, log_of, served
from tests.lab import SAYS_DONE, statuses
from tests.provider import in_turn
from tieout.adapters.scripted.conversation import use_tool
from tieout.domain.call import Reply
from tieout.domain.errors import BadInput
from tieout.suites.ile.tools.common import RESEARCH_TOOLS
from tieout.suites.ile.tools.research import reference

DEFINED = [
    {"type": "function", "function": {"name": name, "description": "As the task words it.", "parameters": {}}}
    for name in (*RESEARCH_TOOLS, "bash", "submit_answer")
]
LISTED = """\
path,date,title,date_column,dataset,ticker,fiscal_year
q1.pdf,2026-02-01,Alder first quarter,,financial_report,ALD,2026
q2.md,2026-05-02,Alder second quarter,,financial_report,ALD,2026
call.md,2026-02-02,Birch call,,earnings_call,BIR,2025
prices.csv,,Closing prices,day,,,
"""
PRICES = "day,ticker,close\n2026-04-28,0700,10\n2026-04-29,ALD,20.5\n2026-04-30,ALD,21.5\n2026-05-01,ALD,99.9\n"


def results(attempt):
    return [call["result"] for step in attempt["steps"] for call in step["tool_calls"]]


async def play(lab, *replies):
    lab.provider.script = in_turn(*replies, Reply(message="done"))
    attempt = await lab.run("tools")
    assert attempt["outcome"] == "completed", attempt["reason"]
    return attempt


def corpus(lab):
    statements = io.BytesIO()
    parquet.write_table(pyarrow.table({"company_name": ["Alder Inc."], "revenue": [412.5]}), statements)
    contents = {
        "q1.pdf": files.pdf("Overview", None, "Gross margin rose to 41.2%"),
        "q2.md": "Gross margin fell.",
        "call.md": "The margin was thin.\nGross sales grew.\n" + "More talk.\n" * 5000,
        "prices.csv": "\ufeff" + PRICES.replace(",", ";"),
        "untidy.csv": "A title\nname,value\n",
        "statements.parquet": statements.getvalue(),
    }
    more = {"tools.json": json.dumps(DEFINED), "documents.csv": LISTED}
    room = {"cutoff": "2026-05-01T09:20:00-04:00", "documents": "documents.csv", "submission_required": False}
    served(lab, contents=contents, more=more, **room)


async def test_a_task_with_no_tool_is_one_call_in_its_own_words_and_starts_no_sandbox(lab, monkeypatch):
    monkeypatch.setattr("tieout.sandboxes.bubblewrap.Bubblewrap.start", None)
    lab.task(files={"tools.json": "[]", "system.md": "You review releases.\n"})
    attempt = await play(lab)
    (conversation,) = lab.provider.conversations
    said = [(message["role"], message["content"]) for message in conversation.request["messages"]]
    assert said == [("system", "You review releases."), ("user", "Do the work.")]
    assert "tools" not in conversation.request
    assert (attempt["score"], attempt["cost_usd"]) == (1, pytest.approx(lab.provider.tally_usd))


async def test_the_rooms_tools_are_offered_and_an_accepted_submission_ends_the_loop(lab):
    served(lab, [READS], submission_schema=SCHEMA, calls=3)
    attempt = await play(
        lab,
        use_tool("list_documents"),
        use_tool("grep_documents", pattern="covenant", context_lines=0),
        use_tool("view_document", path="qoe.csv", start=2.0),
        use_tool("submit_answer", ebitda="41.2"),
        use_tool("submit_answer", ebitda=41.2),
    )
    expected = ["June board", "The covenant is 4.5x.", "2\tReported EBITDA", "Tries left: 2.", "Submitted."]
    assert [part in whole for part, whole in zip(expected, results(attempt), strict=True)] == [True] * 5
    assert lab.provider.conversations[0].tools["submit_answer"]["parameters"] == SCHEMA
    assert (json.loads(attempt["final_message"]), attempt["score"]) == ({"ebitda": 41.2}, 1)


async def test_with_no_tool_to_submit_through_the_reply_is_the_submission(lab):
    served(lab, contents={}, submission_schema=SCHEMA, more={"tools.json": "[]"})
    attempt = await play(lab, Reply(message="41.2"), Reply(message='{"ebitda": 41.2}'))
    assert "41.2 is not of type 'object'" in lab.provider.conversations[1].text
    assert (attempt["final_message"], len(lab.provider.conversations)) == ('{"ebitda": 41.2}', 2)


async def test_a_tasks_own_tool_runs_in_the_sandbox_and_a_models_mistakes_are_results(lab):
    own = {"name": "echo", "parameters": SCHEMA, "command": "cat; exit 3"}
    lab.task(files={"tools.json": json.dumps([own, "bash"])})
    attempt = await play(
        lab,
        use_tool("echo", ebitda=41.2, note="$(touch no); '"),
        use_tool("echo", ebitda="much"),
        use_tool("ehco"),
        use_tool("bash", command="echo begun; (sleep 1; touch late) & sleep 99", timeout=0.5),
        use_tool("bash", command="sleep 1; seq 100000"),
    )
    said = results(attempt)
    assert said[0] == '{"ebitda": 41.2, "note": "$(touch no); \'"}\n[Exit status 3]'
    assert "'much' is not of type 'number'" in said[1]
    assert said[2] == "Error: there is no tool 'ehco'. The tools are: echo, bash."
    assert said[3].endswith("[Stopped after 0.5 seconds]")
    assert ("characters are left out here" in said[4], said[4].endswith("\n100000")) == (True, True)
    assert attempt["files"] == {}
    assert lab.provider.conversations[0].tools["echo"] == {"name": "echo", "parameters": SCHEMA}


@pytest.mark.parametrize(
    ("tools", "complaint"),
    [
        ('[{"name": "quote"}]', "nothing that carries out 'quote'"),
        ('["view_document", "bash"]', "'view_document' needs a served data room"),
        ("[]", "no tool in tools.json can read the data room"),
        ('["bash", "bash"]', "the tool 'bash' is given twice"),
        ('[{"name": "a", "input_schema": {}}]', "unknown key 'input_schema'"),
        ('{"name": "a"}', "expected a list of tools"),
        ('["bash",]', "is not JSON"),
    ],
)
def test_a_tool_that_cannot_be_carried_out_is_refused_when_the_sweep_is_planned(lab, tools, complaint):
    lab.task(files={"tools.json": tools, "dataroom/a.txt": "41.2"})
    with pytest.raises(BadInput, match=r"tools\.json") as refusal:
        lab.plan("tools")
    assert complaint in str(refusal.value)


async def test_research_finds_reads_and_downloads_documents_under_the_cutoff(lab):
    corpus(lab)
    q1, call = reference("q1.pdf"), reference("call.md")
    attempt = await play(
        lab,
        use_tool("search", query="gross margin", limit=1, version_policy="all"),
        use_tool("search", query="gross margin", limit=1, cursor="1"),
        use_tool("search", query="ticker:ald quarter", mode="metadata", period={"fiscal_year": 2026}),
        use_tool("search", query="margin", published_from="2026-02-02", datasets=["earnings_call", "financial_report"]),
        use_tool("read", query="Margin?", document_ref=q1, unit="page", start=3, count=1),
        use_tool("read", query="All of it.", sources=[{"document_ref": call}]),
        lambda each: use_tool("read", **json.loads(each.inputs[-1].text)["sources"][0]["remaining"]["resume"]),
        use_tool("download", document_ref=q1, filename="../../report.pdf"),
        use_tool("download", document_ref=reference("prices.csv")),
        use_tool("bash", command="head -c 4 report.pdf"),
        use_tool("read", query="Margin?", document_ref=reference("q2.md")),
        use_tool("submit_answer", answer="done"),
    )
    *answers, head, later, _ = results(attempt)
    first, second, by_ticker, since, page, start, rest, *_ = map(json.loads, answers)
    found = [[each["document_ref"] for each in answer["results"]] for answer in (first, second, by_ticker, since)]
    assert found == [[q1], [call], [q1], [call]]
    assert (first["results"][0]["snippet"]["page_number"], first["next_cursor"], second["next_cursor"]) == (
        3,
        "1",
        None,
    )
    assert page["sources"][0]["text"] == "[page 3] Gross margin rose to 41.2%"
    assert sum(each["sources"][0]["text"].count("More talk.") for each in (start, rest)) == 5000
    assert (head, "there is no document" in later) == ("%PDF", True)
    prices = parquet.read_table(io.BytesIO(lab.file(attempt, "prices.parquet"))).to_pydict()
    assert (prices["ticker"], prices["close"]) == (["0700", "ALD", "ALD"], [10, 20.5, 21.5])
    assert log_of(lab, attempt).read == {"q1.pdf", "call.md", "prices.csv"}
    assert lab.provider.conversations[0].request["tools"] == DEFINED
    assert statuses(attempt) == {SAYS_DONE["id"]: "met"}


async def test_research_queries_tables_under_the_cutoff(lab):
    corpus(lab)
    sql = "SELECT day, close FROM prices WHERE close > $least ORDER BY day"
    attempt = await play(
        lab,
        use_tool("tables"),
        use_tool("tables", table_id="prices"),
        use_tool("table_lookup", query="alder", dataset="financial_statement"),
        use_tool("table_query", sql=sql, parameters={"least": 15}, count=1),
        use_tool("table_query", sql="SELECT revenue FROM statements"),
        use_tool("table_query", sql="SELECT max(close) FROM prices"),
        lambda _: use_tool("table_read", table_ref="table_1", cursor="1:1"),
        use_tool("table_cancel", table_ref="table_1"),
        use_tool("table_download", table_ref="table_1", format="json"),
        use_tool("table_download", table_ref="table_2"),
    )
    tables, fields, lookup, first, _, most, second, cancelled, *_ = map(json.loads, results(attempt))
    assert [each["table_id"] for each in tables["tables"]] == ["prices", "statements", "untidy"]
    assert ([each["type"] for each in fields["fields"]], fields["total_rows"]) == (["TEXT", "TEXT", "REAL"], 3)
    assert lookup["candidates"] == [{"company_name": "Alder Inc.", "table_id": "statements"}]
    assert (first["rows"], first["next_cursor"]) == ([["2026-04-29", 20.5]], "1:1")
    assert (second["rows"], second["next_cursor"]) == ([["2026-04-30", 21.5]], None)
    assert (most["rows"], cancelled["status"]) == ([[21.5]], "ready")
    assert [row["close"] for row in json.loads(lab.file(attempt, "table_1.json"))] == [20.5, 21.5]
    assert parquet.read_table(io.BytesIO(lab.file(attempt, "table_2.parquet"))).to_pylist() == [{"revenue": 412.5}]


async def test_sql_can_only_read_the_rooms_tables_and_only_for_so_long(lab, monkeypatch):
    monkeypatch.setattr("tieout.adapters.dataroom.confined.SECONDS", 1)
    corpus(lab)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
    refusals = {
        f"ATTACH '{lab.folder}/made.db' AS other": "not authorized",
        f"VACUUM INTO '{lab.folder}/made.db'": "authoriz",
        "DELETE FROM prices": "not authorized",
        "PRAGMA database_list": "not authorized",
        "SELECT load_extension('x')": "not authorized",
        "SELECT 1; SELECT 2": "one statement",
        f"{endless} SELECT count(*) FROM n": "over the limit of 1 seconds",
        f"{endless} SELECT i FROM n": "over the limit of",
    }
    attempt = await play(lab, *(use_tool("table_query", sql=sql) for sql in refusals))
    assert [said for part, said in zip(refusals.values(), results(attempt), strict=True) if part not in said] == []
    assert not (lab.folder / "made.db").exists()
