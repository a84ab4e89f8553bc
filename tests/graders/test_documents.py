import asyncio
import base64
import email.policy
from contextlib import asynccontextmanager
from email.message import EmailMessage
from io import BytesIO

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pptx.enum.shapes import PROG_ID

from tests import files
from tests.attempts import delivered, document_of, grader_sandbox, record, shell, verdict_of
from tests.lab import SAYS_DONE, shared_data, statuses
from tieout.graders.documents import cache, limits
from tieout.graders.documents.document import Corrupt, Unreadable
from tieout.sandboxes.protocol import SandboxFailed

EBITDA = "Adjusted EBITDA is $41.2m"
PAGE = f"<style>p {{}}</style><h1>A &amp; B</h1>\n<p>{EBITDA}</p>\n<table><tr><td><p>Debt</p><td>185.4</table>"
CALENDAR = (
    "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nSUMMARY:Kick-off\r\nEND:VEVENT\r\n"
    "BEGIN:VEVENT\r\nDESCRIPTION:Note\\, all:\\nAdjusted EBI\r\n TDA is $41.2m\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
)
MAILBOX = b"".join(b"From cfo Mon Jun 30 09:00:00 2025\n" + files.mail(body) + b"\n" for body in ("Hello", EBITDA))


@pytest.mark.parametrize(
    ("path", "content", "locator"),
    [
        ("a.txt", f"\ufeffOne\r\n\r\n{EBITDA}", "line 3"),
        ("a.md", f"# Title\n{EBITDA}", "line 2"),
        ("a.json", f'{{\n"note": "{EBITDA}"}}', "line 2"),
        ("a.csv", f'item,note\n"two\nlines",x\n{EBITDA},y', "row 3"),
        ("a.html", PAGE, "line 2"),
        ("a.ics", CALENDAR, "event 2"),
        ("a.docx", files.memo(), "paragraph 2"),
        ("a.pptx", files.deck(), "slide 2"),
        ("a.PDF", files.pdf("Cover", "", EBITDA), "page 3"),
        ("a.eml", files.mail(EBITDA), "body, line 1"),
        ("a.mbox", MAILBOX, "message 2, body, line 1"),
        ("a.zip", files.archive({"notes/a.txt": EBITDA}), "notes/a.txt, line 1"),
        ("a.xlsm", files.workbook({"S": {"A2": "Adjusted EBITDA is", "B2": '="$"&40+1.2&"m"'}}), "S row 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a.") else "",
)
async def test_checks_find_their_place_in_each_kind(path, content, locator):
    attempt = record(files={path: content})
    number = {"type": "number", "file": path, "label": "adjusted ebitda", "unit": "$m"}
    contains = {"type": "contains", "file": path}
    for check in (number | {"expected": 41.2}, contains | {"text": "adjusted ebitda"}):
        verdict = await verdict_of(check, attempt)
        assert (verdict.status, f"({locator})" in verdict.reason) == ("met", True), verdict.reason
    for check in (number | {"expected": 45}, contains | {"text": "goodwill"}):
        assert (await verdict_of(check, attempt)).status == "unmet"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("path", ["a.txt", "a.csv", "a.html", "a.doc"])
async def test_text_is_read_as_windows_saves_it_too(path, encoding):
    text = "Café: \u2013€1.250,5 or £9"
    document = await document_of(path, text.encode(encoding))
    assert document.text == text
    assert ["not UTF-8" in note for note in document.notes] == [True] * (encoding == "windows-1252")


async def test_a_page_shows_its_text_and_not_its_markup():
    assert [part.text for part in (await document_of("a.html", PAGE)).parts] == ["A & B", EBITDA, "Debt | 185.4"]


async def test_a_memo_has_its_tables_footer_and_pictures():
    attempt = record(files={"a.docx": files.memo()})
    memo = await delivered(attempt, "a.docx")
    assert dict(memo.parts)["table 1 row 2"] == "Net debt | 185.4 | 170.0"
    assert dict(memo.parts)["footer 1, paragraph 1"] == "Strictly private"
    assert [picture.locator for picture in memo.pictures] == ["paragraph 3"]
    check = {"type": "number", "file": "a.docx", "label": "net debt"}
    assert (await verdict_of(check | {"expected": 185.4}, attempt)).status == "met"
    assert (await verdict_of(check | {"expected": 200}, attempt)).status == "unmet"


async def test_a_memo_reads_with_its_tracked_changes_accepted():
    memo = docx.Document()
    paragraph = memo.add_paragraph("EBITDA is ")
    memo.add_comment(paragraph.runs, "Tie this out")
    for change in (
        "<w:del {}><w:r><w:delText>45</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>41.2</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"))))
    memo.save(content := BytesIO())
    parts = dict((await document_of("a.docx", content.getvalue())).parts)
    assert parts == {"paragraph 1": "EBITDA is 41.2", "comments, paragraph 1": "Tie this out"}


def with_a_workbook(shapes):
    shapes.add_textbox(0, 0, 99, 99).text = "Debt:"
    shapes.add_ole_object(BytesIO(files.workbook({"S": {"A1": 185}})), PROG_ID.XLSX, 0, 100)


@pytest.mark.parametrize(
    ("path", "content", "locator"),
    [
        ("a.docx", files.word("<w:p><w:r><w:t>Debt:</w:t><w:object/></w:r></w:p>"), "paragraph 1"),
        ("a.pptx", files.slide(with_a_workbook), "slide 1"),
    ],
    ids=["memo", "deck"],
)
async def test_what_an_embedded_object_may_hold_is_ungraded(path, content, locator):
    verdict = await verdict_of({"type": "contains", "file": path, "text": "185"}, record(files={path: content}))
    assert (verdict.status, locator in verdict.reason) == ("ungraded", True)


async def test_a_forwarded_message_is_read_too():
    message = EmailMessage()
    message.set_content("See below.")
    message.add_attachment(email.message_from_bytes(files.mail(EBITDA), policy=email.policy.default))
    parts = dict((await document_of("a.eml", message.as_bytes())).parts)
    assert parts["attachment 1 (message.eml), body, line 1"] == EBITDA


async def test_a_deck_has_its_tables_charts_and_notes():
    parts = dict((await document_of("a.pptx", files.deck())).parts)
    assert parts["slide 2"] == f"{EBITDA}\nNet debt | 185.4\nChart:\nNorth | South\nSales | 310 | 520"
    assert parts["slide 2 notes"] == "Mention the add-backs"


async def test_a_scanned_page_is_a_picture_and_what_may_be_on_it_is_ungraded():
    attempt = record(files={"a.pdf": files.pdf("Cover", None), "a.png": files.png()})
    (scan,) = (await delivered(attempt, "a.pdf")).pictures
    assert scan.locator == "page 2"
    assert (await verdict_of({"type": "contains", "file": "a.pdf", "text": "cover"}, attempt)).status == "met"
    missed = await verdict_of({"type": "contains", "file": "a.pdf", "text": "EBITDA"}, attempt)
    assert (missed.status, "page 2" in missed.reason) == ("ungraded", True)
    (picture,) = (await delivered(attempt, "a.png")).pictures
    image = Image.open(BytesIO(base64.b64decode(picture.data)))
    assert (image.size, image.get_format_mimetype()) == ((1568, 784), picture.media_type)


async def test_a_message_has_its_attachments_and_names_those_that_were_not_read():
    attached = {"m.xlsx": files.workbook({"Debt": {"B4": "=2*3"}}), "old.ppt": b"\xd0\xcf\0", "torn.pdf": b"%PDF-1.4"}
    message = await document_of("a.eml", files.mail("See £5 attached.", attached))
    assert dict(message.parts) == {
        "headers": "From: cfo@example.com\nSubject: Überblick",
        "body, line 1": "See £5 attached.",
        "attachment 1 (m.xlsx), Debt!B4": "6 (=2*3)",
    }
    assert message.unread == ["attachment 2 (old.ppt)"]
    assert "no reader" in message.notes[0]
    assert message.notes[1].startswith("attachment 3 (torn.pdf): Corrupt")


async def test_a_real_filing():
    filing = await document_of("a.pdf", shared_data("ib-bench/tasks/e-016/input.pdf").read_bytes())
    assert "FORM 8-K" in " ".join(dict(filing.parts)["page 1"].split())


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("cut.xlsx", files.workbook({"S": {"A1": 1}})[:-200]),
        ("memo.xlsx", files.memo()),
        ("deck.docx", files.deck()),
        ("empty.pptx", b""),
        ("text.pdf", b"A memo."),
        ("cut.png", files.png()[:200]),
        ("cut.json", b'{"a": '),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_corrupt_deliverable_is_the_agents_failure(path, content):
    verdict = await verdict_of({"type": "contains", "file": path, "text": "a"}, record(files={path: content}))
    assert (verdict.status, verdict.reason.startswith(f"{path} is corrupt")) == ("unmet", True), verdict.reason


def nested(levels):
    return files.archive({"inner.zip": nested(levels - 1)} if levels else {"a.txt": "x"})


@pytest.mark.parametrize(
    ("path", "make", "limit"),
    [
        ("a.xlsx", lambda: bytes(51 * limits.MB), "limit of 50 MB"),
        ("a.xlsx", lambda: files.archive({"xl/worksheets/sheet1.xml": "<c><v>1</v></c>" * 200_001}), "200,000 cells"),
        ("a.zip", lambda: nested(9), "limit of 3 levels"),
        (
            "a.zip",
            lambda: files.archive(dict.fromkeys(("a.zip", "b.zip"), files.archive({"x": bytes(101 * limits.MB)}))),
            "limit of 200 MB",
        ),
        ("a.txt", lambda: b"x" * 21 * limits.MB, "limit of 20 MB"),
        ("a.json", lambda: '{"a":' * 101 + "1" + "}" * 101, "limit of 100 levels"),
    ],
)
async def test_a_refusal_names_the_limit(path, make, limit):
    with pytest.raises(Unreadable, match=limit):
        await document_of(path, make())


async def test_brackets_in_a_json_string_are_not_nesting():
    assert (await document_of("a.json", '["\\"' + "[" * 500 + '"]')).parts


async def test_a_reader_is_stopped_at_the_limit_of_time(monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0)
    with pytest.raises(Unreadable, match="limit of 0 s"):
        await document_of("a.docx", files.memo())


OVERSIZED = """
import zipfile
with zipfile.ZipFile("huge.xlsx", "w") as stored:
    stored.writestr("xl/worksheets/sheet1.xml", bytes(101 * 2**20))
with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
    packed.writestr("xl/worksheets/sheet1.xml", bytes(201 * 2**20))
open("deep.json", "w").write("[" * 10**6 + "]" * 10**6)
import openpyxl
book = openpyxl.Workbook()
book.active["A1"] = "=6*7"
book.save("fine.xlsx")
print("done")
"""


async def test_files_over_a_limit_leave_the_other_criteria_graded(lab):
    checks = {
        name: {"type": "cell", "file": f"{name}.xlsx", "cell": "A1", "expected": 42}
        for name in ("huge", "bomb", "fine")
    }
    checks["deep"] = {"type": "number", "file": "deep.json", "path": "a", "expected": 1}
    criteria = [{"id": name, "text": "It is right.", "check": check} for name, check in checks.items()]
    lab.task(criteria=[*criteria, SAYS_DONE], files={"dataroom/make.py": OVERSIZED})
    attempt = await lab.run("$ python3 dataroom/make.py")
    assert statuses(attempt) == dict.fromkeys(("huge", "bomb", "deep"), "ungraded") | {"fine": "met", "done": "met"}
    reasons = {verdict["criterion"]: verdict["reason"] for verdict in attempt["verdicts"]}
    assert "limit of 100 MB" in reasons["huge"]
    assert "limit of 200 MB" in reasons["bomb"]
    assert "limit of 100 levels" in reasons["deep"]


class Sandboxes:
    """Counts the sandboxes that are asked for, and fails to start the first few."""

    def __init__(self, failures=0):
        self.asked = 0
        self.failures = failures

    @asynccontextmanager
    async def __call__(self, files, mounts):
        self.asked += 1
        if self.asked <= self.failures:
            raise SandboxFailed("no room")
        async with grader_sandbox(files, mounts) as sandbox:
            yield sandbox


async def test_each_content_is_read_once_until_the_cache_is_full(monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 1)
    sandboxes, content = Sandboxes(), files.pdf("One")
    attempt = record(files={"a.pdf": content, "b.pdf": content, "c.pdf": b"torn"}, sandbox=sandboxes)
    await asyncio.gather(*(delivered(attempt, path) for path in ("a.pdf", "b.pdf", "a.pdf")))
    assert sandboxes.asked == 1
    for _ in range(2):
        with pytest.raises(Corrupt):
            await delivered(attempt, "c.pdf")
    assert sandboxes.asked == 2
    await delivered(attempt, "a.pdf")
    assert sandboxes.asked == 3


async def test_a_sandbox_that_would_not_start_is_tried_again():
    attempt = record(files={"a.pdf": files.pdf("One")}, sandbox=Sandboxes(failures=1))
    check = {"type": "contains", "file": "a.pdf", "text": "one"}
    assert [(await verdict_of(check, attempt)).status for _ in range(2)] == ["ungraded", "met"]


async def test_read_knows_the_content_of_binary_sources():
    dataroom = {
        "qoe.xlsx": files.workbook({"Quality of earnings": {"A1": "Quality of earnings", "A2": "Plant closure costs"}}),
        "memo.docx": files.memo(),
        "cim.pdf": files.pdf("Project Alder", "Customer churn was 9% in 2025"),
        "note.eml": files.mail("The lender wants a lower multiple."),
        "old.ppt": b"\xd0\xcf\0",
    }
    shared = record(dataroom=dataroom).document_cache

    async def earned(*calls):
        attempt = record(dataroom=dataroom, calls=calls)
        attempt.document_cache = shared
        verdicts = {source: await verdict_of({"type": "read", "source": source}, attempt) for source in dataroom}
        return {source: verdict.status for source, verdict in verdicts.items() if verdict.status != "unmet"}

    assert await earned(shell("dump-all", "('Plant closure costs', 3.1)")) == {"qoe.xlsx": "met"}
    assert await earned(shell("dump-all", f"{EBITDA}\nCustomer churn was\n9% in 2025")) == {
        "memo.docx": "met",
        "cim.pdf": "met",
    }
    assert await earned(shell("dump-all", "The lender wants a lower multiple.")) == {"note.eml": "met"}
    assert await earned(shell("ls dataroom", " ".join(dataroom)), shell("sheets", "Quality of earnings")) == {}
    assert await earned(shell("dump-all", "Project Alder")) == {}
    assert await earned(shell("dump dataroom/old.ppt", "Revenue 310")) == {"old.ppt": "ungraded"}


async def test_a_tasks_files_are_read_in_one_sandbox_and_a_bad_one_harms_no_other():
    opened = []

    def counted(*layout):
        opened.append(layout)
        return grader_sandbox(*layout)

    room = {"a.xlsx": files.workbook({"S": {"A1": 41.2}}), "b.docx": b"not a document", "c.pdf": files.pdf("Price 310")}
    attempt = record(dataroom=room, sandbox=counted)
    await attempt.document_cache.read_ahead(attempt.dataroom)
    texts = [(await attempt.document(path, attempt.dataroom[path])).text for path in ("a.xlsx", "c.pdf")]
    assert (texts, len(opened)) == (["41.2", "Price 310"], 1)
    with pytest.raises(Corrupt, match=r"b\.docx is corrupt"):
        await attempt.document("b.docx", attempt.dataroom["b.docx"])
