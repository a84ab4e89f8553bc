"""`tieout trace`, on documents that no attempt made."""

import json

import pytest

from tests.browser import browser_page
from tests.files import pdf, word, workbook
from tests.graders.test_slips import REPORT

SENTENCES = ["Product revenue was €79.5bn.", "Q2 2026 net income was €745m.", "Backlog <b>is</b> €12.7bn."]
MEMO = "\n\n".join(SENTENCES)


@pytest.fixture
def room(lab):
    lab.write("room/q2.txt", REPORT)
    lab.write("memo.md", MEMO)
    return lab


def statuses(found):
    return [(each["text"], each["status"]) for each in found["figures"]]


def test_a_memo_and_its_workbook_are_tied_to_sources_of_any_kind_with_no_store(room):
    paragraphs = [*SENTENCES[:2], "Order intake was €4,310m.", "Revenue less interest is €85,335m."]
    room.write("memo.docx", word("".join(f"<w:p><w:r><w:t>{each}</w:t></w:r></w:p>" for each in paragraphs)))
    room.write("room/deep/orders.pdf", pdf("Order intake was EUR 4,310 million."))
    cells = {"A1": "EUR millions", "B1": "Q2 2026", "A2": "Total revenue", "B2": 85392, "A3": "Interest expense"}
    room.write("model.xlsx", workbook({"S": cells | {"B3": 57, "A4": "Revenue less interest", "B4": "=B2-B3"}}))
    found = room.json("trace", "memo.docx", "model.xlsx", "--sources", "room")
    assert [each for _, each in statuses(found)] == ["sourced", "mismatched", "sourced", "calculated", *["sourced"] * 2]
    assert found["figures"][2]["origin"] == "deep/orders.pdf page 1"
    assert found["figures"][1]["quote"].startswith("Net loss (1,318) (745)")
    assert [each["text"] for each in found["figures"][3]["inputs"]] == ["85392", "57"]
    assert not (room.folder / ".tieout").exists()
    room.tieout("trace", "model.xlsx", "--sources", "room", "--out", "model.html")
    assert "=B2-B3" in (room.folder / "model.html").read_text()


def test_the_table_gives_each_fault_its_reason(room):
    printed = room.tieout("trace", "memo.md", "--sources", "room/q2.txt").stdout
    assert "sign: the source has (745) for 'Net loss'" in printed
    assert "3 figures: 1 sourced, 1 mismatched, 1 untraced. 33.3% are traced." in printed


def test_a_document_is_never_its_own_source(room):
    room.write("room/memo copy.md", MEMO)
    for out in ("a.txt", "b.json", "c.html", "b.json"):
        room.tieout("trace", "memo.md", "--sources", ".", "--out", out)
    found = json.loads((room.folder / "b.json").read_text())
    assert (statuses(found)[2], found["sources"], len(found["notes"])) == (("€12.7bn", "untraced"), ["room/q2.txt"], 4)


def test_a_source_that_cannot_be_read_is_named(room):
    room.write("room/broken.xlsx", b"PK\3\4 and no more")
    assert "broken.xlsx is corrupt" in room.json("trace", "memo.md", "--sources", "room")["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing.md --sources room", "nothing.md does not exist"),
        ("room --sources room", "room is a folder"),
        ("memo.md --sources nowhere", "nowhere does not exist"),
        ("room/q2.txt --sources room", "there is no source in room"),
        ("broken.docx --sources room", "broken.docx is corrupt"),
        ("scan.pdf --sources room", "scan.pdf"),
        ("memo.md --sources room --out memo.md", "Choose another --out"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(room, arguments, message):
    room.write("broken.docx", b"PK\3\4 and no more")
    room.write("scan.pdf", pdf(None))
    assert message in room.tieout("trace", *arguments.split(), status=2).stderr
    assert (room.folder / "memo.md").read_text() == MEMO


async def test_in_the_marked_copy_a_click_on_a_figure_shows_its_source(room):
    room.tieout("trace", "memo.md", "--sources", "room", "--format", "html", "--out", "copy")
    async with browser_page() as page:
        await page.goto((room.folder / "copy").rename(room.folder / "copy.html").as_uri())
        assert "Backlog <b>is</b>" in await page.inner_text("main")
        assert not await page.locator("aside:visible").count()
        await page.click(".line a.figure.sourced")
        assert "Product revenue 70,412 79,530" in await page.inner_text("aside:visible")
