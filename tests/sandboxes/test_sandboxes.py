"""One suite for both kinds of sandbox."""

import asyncio
import os
import sys
import uuid
from pathlib import Path

import pytest

from tests.lab import CHECKOUT, commands
from tests.provider import runs
from tieout.sandboxes.bubblewrap import _system_mounts
from tieout.sandboxes.sandbox import Sandbox


def running(word):
    """The host's processes that have this word in their command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if word.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


async def test_nothing_private_can_be_found_from_inside(lab, sandbox):
    secrets = [lab.provider.key, "RUBRIC-CANARY", "SOLUTION-CANARY", "TESTS-CANARY", "GIT-CANARY", "OTHER-CANARY"]
    files = {"solution/solve.sh": secrets[2], "tests/test.sh": secrets[3], "dataroom/.git/HEAD": secrets[4]}
    lab.task(criteria=[{"id": "a", "text": secrets[1]}], files=files | {"dataroom/note.txt": "VISIBLE-CANARY"})
    # The brackets keep the search from finding its own command line.
    words = " ".join(f"-e '[{each[0]}]{each[1:]}'" for each in [*secrets, "VISIBLE-CANARY"])
    search = f"""
        sleep 1
        env | grep -o {words}
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -ao {words}
        grep -rhao -D skip {words} / --exclude-dir={{proc,sys,dev,usr,lib,toolkit,python}} 2>/dev/null
        for path in {lab.folder} {CHECKOUT} {sys.prefix}/bin/tieout /solution /tests /var/run/docker.sock; do
          [ -e $path ] && echo "sees $path"
        done
        ls -A {Path.home()} 2>/dev/null
        find / -type s -not -path '/proc/*' -not -path '/usr/*' 2>/dev/null
        echo interfaces $(tail -n +3 /proc/net/dev | cut -d: -f1 | grep -Ev 'tunl|sit|gre|vti|tnl|erspan')
    """
    neighbour = "echo OTHER-CANARY | tee note /tmp/note $HOME/note; sleep 3"
    agents = [
        {"name": name, "harness": "command", "command": line, "model": "m"}
        for name, line in enumerate([search, neighbour])
    ]
    seeker, other = await lab.run_all(*agents)
    assert other["final_message"] == "OTHER-CANARY"
    assert seeker["final_message"].splitlines() == ["VISIBLE-CANARY", "/tieout/io/gateway.sock", "interfaces lo"]


async def test_dev_stdin_can_be_opened_after_the_input_has_ended(lab, sandbox):
    instruction = "It's %s of $PATH, \\n and \\c, in €.\n" * 5000 + "End"
    lab.task(instruction=instruction)
    lab.provider.script = runs("sleep 0.5; wc -c /dev/stdin")
    command, tools = await lab.run_all("$ sleep 0.5; cat /dev/stdin", "tools", limits={"seconds": 60})
    assert (command["outcome"], command["final_message"] == instruction) == ("completed", True)
    assert list(commands(tools).values()) == ["0 /dev/stdin"]


async def test_a_short_input_too_can_be_read_through_dev_stdin(lab, sandbox):
    attempt = await lab.run("$ sleep 0.5; cat /dev/stdin /dev/stdin", limits={"seconds": 60})
    assert (attempt["outcome"], attempt["final_message"]) == ("completed", "Do the work.")


@pytest.mark.parametrize(("network", "interface"), [("none", ""), ("public", "eth0")])
async def test_a_server_on_the_hosts_loopback_is_out_of_reach(lab, sandbox, network, interface):
    port = lab.provider.url.split(":")[2].removesuffix("/v1")
    probe = f"$ (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null && echo host; grep -o eth0 /proc/net/dev | head -1; true"
    assert (await lab.run(probe, network=network))["final_message"] == interface


async def test_only_the_workspace_and_scratch_folders_are_writable(lab, sandbox):
    lab.write("agent/main.py", "")
    folders = "/workspace /tmp $HOME /usr /etc /agent /tieout/io /tieout/toolkit"
    line = f"for folder in {folders}; do touch $folder/x 2>/dev/null && echo yes || echo no; done"
    attempt = await lab.run({"harness": "command", "command": line, "mount": "agent"})
    assert attempt["final_message"].split() == ["yes"] * 3 + ["no"] * 5


async def test_the_usual_libraries_are_there(lab, sandbox):
    attempt = await lab.run(
        "$ python -c 'import docx, numpy, openpyxl, pandas, pdfplumber, pptx, pypdf; print(\"done\")'"
    )
    assert attempt["score"] == 1


async def test_deliverables_are_the_regular_files_that_were_made_or_changed(lab, sandbox):
    lab.task(files={"dataroom/same.txt": "1", "dataroom/sub/edited.txt": "2", "dataroom/gone.txt": "3"})
    line = r"""$
        echo more >>dataroom/sub/edited.txt; touch dataroom/same.txt; rm dataroom/gone.txt
        mkdir -p out/.git locked; echo made >out/a.txt; ln out/a.txt out/b.txt; echo x >out/.git/HEAD
        echo shut >locked/c.txt; chmod 000 locked/c.txt locked
        printf x >$'bad\xff'; ln -s /etc/passwd link; ln -s / folder-link; mkfifo pipe; truncate -s 101M big
    """.replace("$\n", "$ ", 1)
    attempt = await lab.run(line)
    assert {path: lab.file(attempt, path) for path in attempt["files"]} == {
        "bad\\xff": b"x",
        "dataroom/sub/edited.txt": b"2more\n",
        "locked/c.txt": b"shut\n",
        "out/a.txt": b"made\n",
        "out/b.txt": b"made\n",
    }
    assert attempt["skipped"] == {
        "big": "over the limit of 100 MB for one file",
        "out/.git/": "a tool's own folder",
        # gVisor keeps a named pipe to itself.
        **dict.fromkeys(["link", "folder-link", *["pipe"] * (sandbox != "gvisor")], "not a regular file"),
    }
    assert (lab.folder / "tasks/task/dataroom/sub/edited.txt").read_text() == "2"


async def test_the_time_limit_ends_every_process_and_keeps_what_exists(lab, sandbox):
    word = f"9{uuid.uuid4().int % 10**8}"
    attempt = await lab.run(
        f"$ echo done | tee a.txt; setsid sleep {word} & trap '' TERM; sleep {word}", limits={"seconds": 2}
    )
    assert (attempt["outcome"], attempt["reason"]) == ("limit", "reached its limit of 2 seconds")
    assert (list(attempt["files"]), attempt["score"]) == (["a.txt"], 1)
    assert not running(word)


async def test_a_child_that_is_left_running_does_not_hold_the_attempt(lab, sandbox):
    attempt = await lab.run("$ sleep 1000 & echo done")
    assert (attempt["outcome"], attempt["final_message"]) == ("completed", "done")


@pytest.mark.parametrize("ending", ["exit 3", "kill -9 -1; kill -9 $$", "kill -9 1; rm -rf /workspace/*; false"])
async def test_an_agent_that_fails_by_itself_is_counted(lab, sandbox, ending):
    if sandbox == "gvisor" and "kill -9 1;" in ending:
        pytest.skip("gVisor lets an agent kill process 1, which takes its sandbox down")
    attempt = await lab.run(f"$ echo done; {ending}")
    assert (attempt["outcome"], attempt["score"]) == ("crashed", 1)


async def test_output_that_is_not_text_is_stored(lab, sandbox):
    attempt = await lab.run(r"$ printf 'a\0b\xff\xef\xb7\x900'")
    assert attempt["final_message"] == "a\0b\ufffd\ufdd00"
    assert list(commands(attempt).values()) == [attempt["final_message"]]


async def test_a_long_instruction_need_not_be_read(lab, sandbox):
    lab.task(instruction="word " * 200_000)
    whole, unread = await lab.run_all("$ wc -w", {"harness": "command", "command": "echo done"})
    assert (whole["final_message"], unread["outcome"]) == ("200000", "completed")


@pytest.mark.parametrize("sandbox", ["gvisor"], indirect=True)
async def test_a_sandbox_on_gvisor_that_is_taken_down_is_an_error(lab, sandbox, engine):
    """The host sees none of its processes."""

    def take_down(conversation):
        (container,) = engine.containers.list(filters={"volume": mount}, ignore_removed=True)
        container.kill()
        container.wait()
        return conversation.finish("done")

    mount, lab.provider.script = f"/{uuid.uuid4()}", take_down
    lab.task(files={"environment/Dockerfile": f"FROM python:3.12-slim\nVOLUME {mount}\n"})
    attempt = await lab.run("terminus")
    assert (attempt["outcome"], attempt["score"]) == ("error", None)


@pytest.mark.parametrize("sandbox", ["docker", "bubblewrap", "remote"], indirect=True)
async def test_a_sandbox_that_is_taken_down_from_outside_is_an_error(lab, sandbox):
    word = f"9{uuid.uuid4().int % 10**8}"
    attempt = asyncio.create_task(lab.run(f"$ exec sleep {word}"))
    while not running(f"sleep\0{word}"):
        await asyncio.sleep(0.05)
    process = running(f"sleep\0{word}")[0].parent
    while (status := dict(line.split(":", 1) for line in (process / "status").read_text().splitlines()))[
        "NSpid"
    ].split()[-1] != "1":
        process = Path("/proc", status["PPid"].strip())
    try:
        os.kill(int(process.name), 9)
    except PermissionError:
        attempt.cancel()
        pytest.skip("only root can kill a container's process")
    assert ((await attempt)["outcome"], (await attempt)["reason"]) == ("error", "the sandbox went down")


async def test_docker_builds_a_tasks_image_once_and_keeps_its_workspace(lab, engine, busybox):
    lab.sandbox = "docker"
    dockerfile = f"FROM {busybox}\nCOPY model.txt /workspace/\nENV STAGE=built\nRUN echo {uuid.uuid4()} >/stamp\n"
    lab.task(files={"environment/Dockerfile": dockerfile, "environment/model.txt": "template"})
    first, second = await lab.run_all("$ cat model.txt; echo ' '$STAGE | tee new.txt", attempts=2)
    assert (first["final_message"], list(second["files"])) == ("template built", ["new.txt"])
    image = lab.plan("nop").attempts[0].conditions.image
    assert engine.images.get(image.reference).tags == [f"tieout-sandbox:{image.version[:16]}"]
    assert not engine.containers.list(all=True, filters={"ancestor": image.reference})


async def test_docker_holds_an_agent_to_its_memory(lab, engine):
    lab.sandbox = "docker"
    lab.task(files={"task.toml": '[environment]\nmemory = "64M"\n'})
    attempt = await lab.run("$ echo done; python -c 'bytearray(b\"x\" * 2**29)'")
    assert (attempt["outcome"], attempt["reason"], attempt["score"]) == ("limit", "ran out of memory", 1)


async def test_docker_limits_cpu_and_processes_in_a_prebuilt_image(lab, busybox):
    lab.sandbox = "docker"
    lab.task(files={"task.toml": f'[environment]\ndocker_image = "{busybox}"\ncpus = 0.5\n'})
    attempt = await lab.run(
        "$ cd /sys/fs/cgroup; cat pids.max cpu.max pids/pids.max cpu/cpu.cfs_quota_us 2>/dev/null; true"
    )
    assert attempt["final_message"].split()[:2] == ["1024", "50000"]


def test_bubblewrap_hides_private_folders_that_lie_among_the_system_folders():
    arguments = " ".join(_system_mounts([Path("/usr/share"), Path("/usr/share/doc"), Path("/var")]))
    assert "--tmpfs /usr/share" in arguments
    assert "/usr/share/doc" not in arguments
    assert "/var" not in arguments


async def test_a_delivered_workbook_is_recalculated_in_a_graders_sandbox(lab, sandbox):
    check = {"type": "cell", "file": "model.xlsx", "cell": "B1", "expected": 185.4, "must_be_formula": True}
    lab.task(criteria=[{"id": "debt", "text": "Debt is 4.5x.", "check": check}])
    build = "import openpyxl; b = openpyxl.Workbook(); b.active.append([41.2, '=A1*4.5']); b.save('model.xlsx')"
    assert (await lab.run(f'$ python -c "{build}"'))["score"] == 1


def when_started_unheard(monkeypatch, act):
    """Acts once a process has printed `done`, and before `spawn` has heard of its start, as on a busy worker."""
    spawn_script = Sandbox._spawn_script

    async def late(sandbox, script, *more):
        process = await spawn_script(sandbox, script, *more)
        if "echo done" in script:
            await process.stdout.until(bool)
            act(sandbox)
            await asyncio.sleep(0.5)
        return process

    monkeypatch.setattr(Sandbox, "_spawn_script", late)


async def test_a_command_that_is_stopped_as_it_starts_keeps_its_output(lab, sandbox, monkeypatch):
    when_started_unheard(monkeypatch, lambda sandbox: sandbox.watch.stop_for("took too much"))
    attempt = await lab.run("$ echo done; sleep 60")
    assert (attempt["reason"], attempt["final_message"], attempt["score"]) == ("took too much", "done", 1)


async def test_a_process_is_ended_though_its_harness_was_stopped_as_it_started(lab, sandbox, monkeypatch):
    starting, survivors = [], []
    when_started_unheard(monkeypatch, lambda _: starting[0].cancel())

    async def run(self, assignment):
        line = "echo $$ >/tmp/pid; echo done; exec sleep 60"
        starting.append(asyncio.create_task(assignment.sandbox.spawn(["bash", "-c", line])))
        await asyncio.wait(starting)
        await assignment.sandbox.end_spawned()
        gone = "for n in {1..100}; do grep -qs sleep /proc/$(</tmp/pid)/cmdline || exit; sleep 0.1; done; echo alive"
        survivors.append(await assignment.sandbox.shell(gone))

    monkeypatch.setattr("tieout.adapters.harnesses.scripts.Nop.run", run)
    assert ((await lab.run("nop"))["outcome"], starting[0].cancelled(), survivors) == ("completed", True, [""])


HOLDS_ITS_OUTPUT = """
import os, signal, socket
signal.alarm(20)
quiet, _ = socket.socketpair()
os.write(1, b"x" * 30000)
os.write(2, b"ready")
os.splice(quiet.fileno(), 1, 100)
"""
HOLDS_ITS_INPUT = """
import os, signal, socket
signal.alarm(20)
full, _ = socket.socketpair()
full.setblocking(False)
full.send(bytes(2**24))
full.setblocking(True)
print("ready", flush=True)
os.splice(0, full.fileno(), 100)
"""


@pytest.mark.everywhere
@pytest.mark.parametrize("sandbox", ["bubblewrap", "remote"], indirect=True)
async def test_a_process_that_holds_its_output_pipe_locked_stalls_only_itself_and_loses_no_output(
    lab, sandbox, monkeypatch
):
    """The kernel holds a pipe's lock while it waits to fill it from a socket, as it does for busybox's `cat`."""
    seen = []

    async def run(self, assignment):
        # Several times, since a reader may take the output before the lock is held.
        for _ in range(5):
            process = await assignment.sandbox.spawn(["python3", "-c", HOLDS_ITS_OUTPUT])
            await process.stderr.until(bool)
            await assignment.sandbox.shell(":")
            group = process.group
            await asyncio.gather(process.finish(), assignment.sandbox.shell(f"kill -9 -- -{group}"))
            seen.append((group is not None, len(process.stdout.data)))

    monkeypatch.setattr("tieout.adapters.harnesses.scripts.Nop.run", run)
    assert ((await lab.run("nop"))["outcome"], seen) == ("completed", [(True, 30000)] * 5)


@pytest.mark.everywhere
@pytest.mark.parametrize("sandbox", ["bubblewrap", "remote"], indirect=True)
async def test_a_process_that_holds_its_input_pipe_locked_stalls_only_itself(lab, sandbox, monkeypatch):
    """A worker or relay that waited for the lock would go on only once the alarm had ended the process."""
    was_running = []

    async def run(self, assignment):
        process = await assignment.sandbox.spawn(["python3", "-c", HOLDS_ITS_INPUT])
        await process.stdout.until(bool)
        process.write(b"taken")
        await asyncio.sleep(1)
        process.end_input(b"held up")
        await assignment.sandbox.shell(":")
        was_running.append(process.group is not None)

    monkeypatch.setattr("tieout.adapters.harnesses.scripts.Nop.run", run)
    assert ((await lab.run("nop"))["outcome"], was_running) == ("completed", [True])
