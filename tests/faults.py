"""A sweep whose right scores are known, a provider that books every call, and the audit of one against the other."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from aiohttp import web

from tests.lab import TIEOUT
from tests.provider import PRICE, Provider, failing, verdict
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.scripted.replies import write_reply
from tieout.domain.call import Reply
from tieout.domain.records import digest
from tieout.domain.usage import Usage
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.store.queries import CALLS
from tieout.orchestrator.store.reader import Reader

# Streams two Messages calls, and prints the second reply.
STREAMER = r"""read -r task
for turn in 1 2; do
  body='{"model":"m","max_tokens":99,"stream":true,"messages":[{"role":"user","content":"'"$task $turn $RANDOM"'"}]}'
  exec 3<>/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}
  printf '%s\r\n' 'POST /v1/messages HTTP/1.0' "x-api-key: $ANTHROPIC_API_KEY" "content-length: ${#body}" '' >&3
  printf %s "$body" >&3
  IFS= read -r -d '' reply <&3
done
[[ $reply =~ Answer:\ [a-z]+ ]] && echo $BASH_REMATCH"""
CRITERIA = [
    {"id": "right", "text": "Is right.", "weight": 2, "check": {"type": "contains", "text": "Answer: right"}},
    {"id": "wise", "text": "Is wise."},
]
FIRST_SERIAL = 1000
RAYS_AGENTS = ("ray::DashboardAgent", "ray::RuntimeEnvAgent")
"""They outlive a killed driver by a minute, trying to report that. Only the benchmark waits for them."""


def write_sweep(lab, tasks, **settings):
    """Two agents, one of which streams, and a judge."""
    for number in range(tasks):
        lab.task(f"deal-{number}", CRITERIA, {"dataroom/note.txt": str(number)}, f"Work on deal {number}.\n")
    agents = {"name": "streamer", "harness": "command", "command": STREAMER, "model": "m"}, "terminus"
    lab.sweep(*agents, model=lab.model(["messages", "chat"]), judge={"model": "m"}, **settings)


class Bookkeeper(Provider):
    """Each call's input tokens are its serial number, so that a stored call can be matched with the one served."""

    def __init__(self, seed=0, fault_rate=0.0):
        super().__init__()
        self.requests = Counter()
        self.billed = {}
        self.faults = Counter()
        self._random, self._fault_rate = random.Random(seed), fault_rate

    async def answer(self, conversation, request):
        serial = FIRST_SERIAL + self.requests.total()
        self.requests[content_of(conversation.request)] += 1
        fault = self._random.random() < self._fault_rate and self._random.choice([429, 500, "cut"])
        self.faults[fault] += 1
        if fault in (429, 500):
            return failing(fault)(conversation)
        self.billed[serial] = (serial * PRICE["input"] + 10 * PRICE["output"]) / 1e6
        body = write_reply(conversation.api, "scripted", self._reply(conversation), Usage(input=serial, output=10))
        streams = conversation.request.get("stream")
        sent = PROTOCOLS[conversation.api].stream(body) if streams else json.dumps(body).encode()
        sent = sent[: 1 + int(self._random.random() * (len(sent) - 31))] if fault else sent
        return web.Response(body=sent, content_type="text/event-stream" if streams else "application/json")

    def _reply(self, conversation):
        deal = int(re.search(r"Work on deal (\d+)", conversation.text)[1])
        if "verdict" in conversation.tools:
            return verdict(deal % 3 / 2, quote=re.search(r"Answer: \w+", conversation.text)[0])
        if conversation.api == "messages":
            return Reply(message=f"Answer: {'right' if deal % 2 else 'no'}")
        if not conversation.turn:
            return conversation.run("echo got $(cat dataroom/note.txt)")
        return conversation.finish(f"Answer: {'right' if f'got {deal}' in conversation.text and deal % 4 else 'no'}")


def content_of(request):
    return digest(request["messages"])


def scores(location):
    return {(each.task, each.agent, each.number): each.score for each in attempt_reports(Reader(location), "test")}


def right_score(task, agent):
    deal = int(task.removeprefix("deal-"))
    return (2 * bool(deal % (2 if agent == "streamer" else 4)) + deal % 3 / 2) / 3


def audit(location, provider):
    """Fails unless each attempt counts once, at its right score, and each call that was served is stored."""
    for (task, agent, _), score in scores(location).items():
        assert abs(score - right_score(task, agent)) < 1e-9, (task, agent, score)
    store = Reader(location)
    entries, outcomes = store.entries("test"), Counter()
    for entry in entries:
        tries = [each.outcome for each in store.tries(entry.id)]
        assert entry.is_graded, entry
        assert tries[-1] == "completed", tries
        assert set(tries[:-1]) <= {"error", "pending"}, tries
        outcomes.update(tries)
    calls = store.rows(CALLS.select().where(CALLS.c.status != "refused"))
    stored = Counter(content_of(store.request(call["id"])) for call in calls)
    assert not provider.requests - stored, "a request was served that the store does not have"
    known = [(call["input_tokens"], call["cost_usd"]) for call in calls if call["cost_usd"]]
    assert len(dict(known)) == len(known), "a call is counted twice"
    assert all(abs(provider.billed[serial] - usd) < 1e-12 for serial, usd in known)
    spend = store.spend("test").total
    assert abs(spend.known_usd - sum(usd for _, usd in known)) < 1e-6
    assert len(provider.billed) - len(known) <= spend.unknown_calls, "a billed call is shown as free"
    # A row is written before its call is sent, so a kill in between leaves one that was never served.
    in_flight = sum(call["status"] == "sent" for call in calls)
    assert (stored - provider.requests).total() <= in_flight
    return {
        "attempts": len(entries),
        "tries": dict(outcomes),
        "calls served": provider.requests.total(),
        "calls stored": len(calls),
        "billed, and stored at that cost": len(known),
        "billed, and stored as unknown": len(provider.billed) - len(known),
        "in flight at a kill": in_flight,
    }


class Run:
    """`tieout run`, started and watched."""

    def __init__(self, lab, *arguments, env=None):
        self.family = set()
        self._output = lab.folder / f"output-{time.monotonic_ns()}.txt"
        with self._output.open("w") as output:
            # A shell's background jobs ignore SIGINT, and so would what they start.
            command = ["env", "--default-signal=INT", TIEOUT, "run", "sweep.yaml", *arguments]
            self.driver = subprocess.Popen(
                command, cwd=lab.folder, env=os.environ | (env or {}), stdout=output, stderr=output
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.terminate()
        self.driver.wait()

    @property
    def output(self):
        return self._output.read_text()

    def until(self, condition):
        while not (found := condition()):
            assert self.driver.poll() is None, self.output
            time.sleep(0.05)
        self.family.update(descendants(self.driver.pid))
        return found

    def kill(self, actor=None):
        """One of that kind of actor, or else the driver."""

        def find():
            return [pid for pid in descendants(self.driver.pid) if title(pid).startswith(f"ray::{actor}")]

        os.kill(self.until(find)[0] if actor else self.until(lambda: self.driver.pid), signal.SIGKILL)

    def end(self, status=0):
        assert self.driver.wait() == status, self.output
        assert "Traceback" not in self.output, self.output

    def survivors(self, besides=()):
        deadline, family = time.monotonic() + 120, [pid for pid in self.family if not title(pid).startswith(besides)]
        while (alive := {pid: title(pid) for pid in family if title(pid)}) and time.monotonic() < deadline:
            time.sleep(0.1)
        return alive


def descendants(pid):
    children = []
    # Threads and processes come and go.
    with contextlib.suppress(OSError):
        for path in Path(f"/proc/{pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                children += map(int, path.read_text().split())
    return children + [each for child in children for each in descendants(child)]


def title(pid):
    """Empty for a process that has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace")[:200]
    except OSError:
        return ""


def run_with_kills(lab, scratch, calls, kills, database=None, besides=()):
    """Runs the sweep to its end. `kills` names whom to kill, at even steps through that many calls."""
    runs, provider = [], lab.provider
    with contextlib.ExitStack() as stack:
        runs.append(stack.enter_context(Run(lab, env={"TMPDIR": str(scratch)})))
        for step, victim in enumerate(kills, 1):
            due = max(calls * step / (len(kills) + 2), provider.requests.total() + 3)
            runs[-1].until(lambda due=due: provider.requests.total() >= due)
            if victim == "database":
                database.stop()
            else:
                runs[-1].kill(None if victim == "driver" else victim)
            if victim in ("driver", "database"):
                runs[-1].end(-signal.SIGKILL if victim == "driver" else 1)
                if victim == "database":
                    print(runs[-1].output.splitlines()[-1])
                    database.start()
                runs.append(stack.enter_context(Run(lab, env={"TMPDIR": str(scratch)})))
        runs[-1].end()
    assert not [alive for run in runs if (alive := run.survivors(besides))]
    assert not list(scratch.iterdir()), list(scratch.rglob("*"))
