"""Tracing on trajectories as the harnesses' agents really leave them."""

from datetime import UTC, datetime

import pytest

from tests.attempts import record, shell, tool
from tests.graders.test_tracing import READ_ALL, ROOM, origins, tracing_of
from tieout.domain.dataroom import ROOM_LOG, RoomCall, RoomLog, Shown
from tieout.domain.trajectory import ToolCall
from tieout.graders.tracing.tracer import tracer_of

WITH_OPTION = "price = 310.0 - 1.25\nprint('multiple', price / 41.237)"
PATCH = "*** Begin Patch\n*** Update File: m.py\n@@\n-price = 310.0 - 1.25\n+price = 310.0\n*** End Patch"
MEMO_BY_CODE = "python3 - <<'E'\ne = 41.237\nopen('memo.md', 'w').write(f'Value is ${e * 4.5:.1f}m. Good')\nE"


def write(**arguments):
    return tool("write", "Done.", **arguments)


def keys(typed, screen):
    arguments = {"keystrokes": typed, "duration": 1.5}
    return ToolCall(id="call", name="bash_command", kind="shell", arguments=arguments, command=typed, result=screen)


@pytest.mark.parametrize(
    "change",
    [
        write(file_path="/workspace/m.py", old_string="310.0 - 1.25", new_string="310.0"),
        write(file_path="m.py", edits=[{"old_string": " - 1.25", "new_string": ""}]),
        write(filePath="m.py", content=WITH_OPTION.replace(" - 1.25", "  # not the 1.25 for a later closing")),
        write(input=PATCH),
        write(changes={"/workspace/m.py": {"type": "update", "unified_diff": PATCH.partition("m.py\n")[2]}}),
        shell(f"apply_patch <<'E'\n{PATCH}\nE"),
        shell("sed -i 's/ - 1\\.25//' m.py && head -1 m.py"),
        shell("python3 - <<'E'\np = 'm.py'\ns = open(p).read().replace(' - 1.25', '')\nopen(p, 'w').write(s)\nE"),
    ],
)
async def test_a_figure_that_was_edited_out_of_a_script_is_no_input(change):
    first = shell(f"cat > m.py <<'E'\n{WITH_OPTION}\nE\npython3 m.py", "multiple 7.48721")
    calls = [*READ_ALL, first, change, shell("python3 m.py", "multiple 7.51752")]
    before, after = (await tracing_of("The multiple was 7.487x, and is 7.518x.", calls)).figures
    assert [each.text for each in before.inputs] == ["310.0", "1.25", "41.237"]
    assert [each.text for each in after.inputs] == ["310.0", "41.237"]


@pytest.mark.parametrize(
    "calls",
    [
        [shell("bash -lc 'python3 -c \"print(41.237 * 4.5)\"'", "185.5665")],
        [write(input="*** Add File: m.py\n+print(41.237 * 4.5)\n"), shell("uv run m.py", "185.5665")],
        [write(changes={"m.py": {"content": "print(41.237 * 4.5)"}}), shell("python3 m.py", "185.5665")],
        [shell("python3 -c 'print(41.237 * 4.5)' > /tmp/log 2>&1"), shell("tail /tmp/log", "185.5665")],
        [keys("python3 -c 'print(41.237 * 4.5)'\n", "$ python3 -c 'print(41.237 * 4.5)'"), keys("", "185.5665\n$ ")],
        [keys("python3\n", "$ python3\n>>> "), keys("41.237 * 4.5\n", ">>> 41.237 * 4.5\n185.5665\n>>> ")],
        [write(file_path="notes.md", content="Debt is 185.57"), shell("bc <<< '41.237 * 4.5'  # 185.57?", "185.57")],
    ],
)
async def test_a_sum_is_found_however_it_was_run(calls):
    (figure,) = (await tracing_of("Debt is $185.6m.", [*READ_ALL, *calls])).figures
    assert (figure.status, figure.sources) == ("calculated", ("qoe.csv", "terms.txt"))


async def test_a_terminal_may_show_all_of_a_steps_output_at_its_end():
    attempt = record("Debt is $185.6m.", dataroom=ROOM, calls=[*READ_ALL, shell("")])
    batch = keys("python3 -c 'print(41.237 * 4.5)'\n", "[later]"), keys("ls\n", "185.5665\n$ ls\ndataroom")
    steps = [*attempt.result.steps[:-1], attempt.result.steps[-1].model_copy(update={"tool_calls": batch})]
    attempt.result = attempt.result.model_copy(update={"steps": steps})
    assert [each.origin for each in (await tracer_of(attempt).traced()).tracing.figures] == ["step 4"]


@pytest.mark.parametrize(
    "call",
    [
        shell("bc <<< '41.237 * 4.5'", "Wall time: 0.0473 seconds\nOriginal token count: 473\nOutput:\n185.5665"),
        shell("bc <<< '41.237 * 4.5'; ls -l", "185.5665\n-rw-r--r-- 1 root root 47312 Jan  5 09:04 memo.md"),
        shell("python3 -c 'f(41.237)'", 'Traceback (most recent call last):\n  File "a.py", line 473, in f'),
        shell('python3 -c \'print(41.237, """\n# Synergies 47.3""")\'', "41.237\n# Synergies 47.3"),
        shell("which curl; bc <<< '47.3'", "47.3"),
        keys("python3 -c 'print(41.237 * 1.12547312)'\n", "$ python3 -c 'print(41.237 * 1.125\n47312)'\n46.411"),
    ],
)
async def test_what_is_printed_beside_the_output_is_no_origin(call):
    assert await origins("Synergies are $47.3m.", [*READ_ALL, call]) == {"$47.3m": ("untraced", None)}


async def test_a_source_is_seen_in_the_text_that_was_made_of_it():
    calls = [shell("pandoc dataroom/spa.txt -o /tmp/a.txt"), shell("grep -no 'is .*' /tmp/a.txt", "1:is $310.0m.")]
    found = await origins("The price is $310.0m, and falls by $1.25m.", calls)
    assert found == {"$310.0m": ("sourced", "spa.txt line 1"), "$1.25m": ("untraced", None)}


@pytest.mark.parametrize(
    "later",
    [
        write(file_path="memo.md", old_string="Good", new_string="Fine"),
        shell("python3 -c \"p = 'memo.md'; print(open(p).read().count('x'))\"", "0"),
        shell("cp /tmp/memo.md memo.md"),
    ],
)
async def test_a_file_stays_the_work_of_the_program_that_filled_it_in(later):
    found = await origins(calls=[*READ_ALL, shell(MEMO_BY_CODE), later], files={"memo.md": "Value is $185.6m. Fine"})
    assert found == {"$185.6m": ("calculated", "step 4")}


async def test_two_programs_are_not_linked_by_a_name_in_their_code():
    looked = shell("python3 -c \"v = cell.value; json.dump(v, open('a.json', 'w')); open('dataroom/spa.txt')\"")
    summed = shell("python3 -c 'cell.value = 41.237; print(cell.value * 4.5)'", "185.5665")
    tracing = await tracing_of("Debt is $185.6m.", [*READ_ALL, looked, summed])
    assert tracing.summary.stages["spa.txt"] == "opened but not used"


async def test_a_patch_revises_only_its_own_file():
    calls = [
        write(input="*** Add File: memo.md\n+EBITDA is $45.0m.\n+Debt is 4.5x.\n*** Add File: b.md\n+$9.9m\n"),
        write(input="*** Update File: memo.md\n@@\n-EBITDA is $45.0m.\n+EBITDA is $41.2m.\n Debt is 4.5x.\n"),
        shell("cat >> memo.md <<E\nFees are 2.5%.\nE"),
    ]
    revisions = (await tracing_of(calls=calls, files={"memo.md": ""})).revisions
    assert [(each.added, each.removed) for each in revisions] == [
        (("$45.0m", "4.5x"), ()),
        (("$41.2m",), ("$45.0m",)),
        (("2.5%",), ()),
    ]


@pytest.mark.parametrize(("message", "stages"), [("No view.", {}), ("The price is $310.0m.", {"spa.txt": "used"})])
async def test_a_search_hit_in_a_served_room_may_be_used_but_is_not_opened(message, stages):
    hit = Shown(source="spa.txt", text="The purchase price is $310.0m.", is_read=False)
    log = RoomLog(calls=[RoomCall(name="grep_documents", shown=[hit], time=datetime.now(UTC))])
    stored = record(files={ROOM_LOG: log.model_dump_json()}).result.files
    attempt = record(message, dataroom=ROOM, calls=[tool("search", hit.text, pattern="price")])
    attempt.result = attempt.result.model_copy(update={"artifacts": stored})
    assert (await tracer_of(attempt).traced()).tracing.summary.stages == stages
