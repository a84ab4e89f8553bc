"""Invented Harbor tasks, one for each feature. The tests and the comparison with Harbor both run them.

Each verifier reports several facts as named rewards, so that a difference between two runners shows where it lies.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

BASE = "python:3.12-slim"
HOST_VARIABLES = {"LEDGER_REGION": "north", "LEDGER_TOKEN": "token-of-the-host-4471"}
AGENT_ENV = {"DESK": "credit"}
VERIFIER_ENV = {"REVIEWER": "second"}


class Example(NamedTuple):
    files: dict[str, str]
    solved: dict[str, float] | None
    """The rewards of the reference solution. None where there must be none."""


def script(*lines: str) -> str:
    return "\n".join(["#!/bin/bash", *lines, ""])


def dockerfile(*lines: str) -> str:
    # Harbor otherwise waits ten seconds for each container to stop.
    return "\n".join([f"FROM {BASE}", "STOPSIGNAL SIGKILL", *lines, ""])


def facts(**conditions: str) -> str:
    """A test.sh that gives each condition a reward of 1 or 0."""
    lines = [f"if {condition}; then {name}=1; else {name}=0; fi" for name, condition in conditions.items()]
    pairs = ", ".join(f'\\"{name}\\": ${name}' for name in conditions)
    return script(*lines, f'echo "{{{pairs}}}" >/logs/verifier/reward.json')


def all_true(files: dict[str, str], **conditions: str) -> Example:
    return Example(files | {"tests/test.sh": facts(**conditions)}, dict.fromkeys(conditions, 1.0))


def rewarding(*lines: str, solved: dict[str, float] | None, toml: str = "", solve: str = "true") -> Example:
    files = {"task.toml": toml, "environment/Dockerfile": dockerfile("WORKDIR /app")}
    return Example(files | {"solution/solve.sh": script(solve), "tests/test.sh": script(*lines)}, solved)


def fetches(port: int) -> str:
    return f"python3 -c \"import urllib.request as u; u.urlopen('http://127.0.0.1:{port}')\""


EXAMPLES = {
    "old-spellings": rewarding(
        '[ "$(cat total.txt)" = 41 ] && echo 0.75 >/logs/verifier/reward.txt || echo 0 >/logs/verifier/reward.txt',
        "exit 3",
        toml='version = "1.0"\n[environment]\nmemory = "1G"\nstorage = "1G"\nallow_internet = true\ncustom = 1\n',
        solve="echo 41 >/app/total.txt",
        solved={"reward": 0.75},
    ),
    "json-before-text": rewarding(
        "echo 0.1 >/logs/verifier/reward.txt",
        """echo '{"reward": 0.5, "rows": 12}' >/logs/verifier/reward.json""",
        solved={"reward": 0.5, "rows": 12},
    ),
    "planted-reward": rewarding("true", solve="echo 1 >/logs/verifier/reward.txt", solved=None),
    "not-a-number": rewarding("echo NaN >/logs/verifier/reward.txt", solved=None),
    "slow-verifier": rewarding(
        "echo 1 >/logs/verifier/reward.txt; sleep 600", toml="[verifier]\ntimeout_sec = 1\n", solved=None
    ),
    "slow-agent": rewarding(
        "ls /app | wc -l >/logs/verifier/reward.txt",
        # Harbor's clock is already running while it copies the solution in.
        toml="[agent]\ntimeout_sec = 30\n",
        solve="touch first; sleep 600; touch second",
        solved={"reward": 1},
    ),
    "prebuilt": all_true(
        {
            "task.toml": f'[environment]\ndocker_image = "{BASE}"\nworkdir = "/opt"\n',
            "environment/books/ledger.csv": "cash,7\n",
            "solution/solve.sh": script("cp books/ledger.csv copy.csv"),
        },
        uploaded="grep -q cash /opt/copy.csv",
        workdir='[ "$PWD" = /opt ]',
    ),
    "users": all_true(
        {
            "task.toml": '[agent]\nuser = "analyst"\n[verifier]\nuser = 1502\n',
            "environment/Dockerfile": dockerfile(
                "RUN useradd -m -u 1501 analyst && useradd -m -u 1502 auditor && mkdir -m 755 /app", "WORKDIR /app"
            ),
            "solution/solve.sh": script(
                'echo "$(id -u) $HOME" >/tmp/who', "touch /app/written; ls /tests >/tmp/seen; true"
            ),
        },
        agent='[ "$(cat /tmp/who)" = "1501 /home/analyst" ]',
        verifier='[ "$(id -un) $HOME" = "auditor /home/auditor" ]',
        kept_out="[ -e /tmp/who -a ! -e /app/written ]",
        tests_hidden="[ -e /tmp/seen -a ! -s /tmp/seen ]",
    ),
    "variables": all_true(
        {
            "task.toml": """
                [environment.env]
                REGION = "${LEDGER_REGION}"
                YEAR = "${LEDGER_YEAR:-2031}"
                LITERAL = "in-${LEDGER_REGION}"
                [solution.env]
                HINT = "add"
                [verifier.env]
                REVIEWER = "first"
                ACCESS_TOKEN = "${LEDGER_TOKEN}"
            """,
            "environment/Dockerfile": dockerfile("ENV YEAR=1999"),
            "solution/solve.sh": script('echo "$REGION $YEAR $LITERAL $HINT $DESK [$ACCESS_TOKEN]" >/tmp/env'),
        },
        agent="""[ "$(cat /tmp/env)" = 'north 2031 in-${LEDGER_REGION} add credit []' ]""",
        verifier='[ "$REGION $REVIEWER ${#ACCESS_TOKEN} [$DESK$HINT]" = "north second 22 []" ]',
    ),
    "services": all_true(
        {
            "task.toml": f"""
                [environment.healthcheck]
                command = {json.dumps(fetches(8010))}
                interval_sec = 0.2
                retries = 200
                [[environment.mcp_servers]]
                name = "ledger"
                transport = "http"
                url = "http://127.0.0.1:8010/mcp"
            """,
            "environment/Dockerfile": dockerfile("COPY start.sh /", 'ENTRYPOINT ["bash", "/start.sh"]'),
            "environment/start.sh": script("(sleep 1; python3 -m http.server 8010) &", 'exec "$@"'),
            "solution/solve.sh": script(
                f"{fetches(8010)} && touch /tmp/was-up",
                "python3 -m http.server 8020 &",
                f"until {fetches(8020)} 2>/dev/null; do sleep 0.2; done",
            ),
        },
        waited="[ -e /tmp/was-up ]",
        images_server=fetches(8010),
        agents_server=fetches(8020),
    ),
    "separate": all_true(
        {
            "task.toml": """
                artifacts = [
                    "/app/memo.txt", "/app/absent", {source = "/app/out", destination = "out", exclude = ["*.tmp"]}
                ]
                [verifier]
                environment_mode = "separate"
                [[verifier.collect]]
                command = "wc -w </app/memo.txt >/logs/artifacts/words"
            """,
            "environment/Dockerfile": dockerfile("WORKDIR /app", "RUN mkdir out && touch out/stale"),
            "solution/solve.sh": script(
                "echo cash is short >memo.txt; touch undeclared; rm out/stale",
                "mkdir out/deep; touch out/deep/kept out/deep/scrap.tmp",
            ),
        },
        file="grep -q short /app/memo.txt",
        folder="[ -e /app/out/deep/kept -a ! -e /app/out/stale ]",
        excluded="[ -d /app/out/deep -a ! -e /app/out/deep/scrap.tmp ]",
        undeclared="[ ! -e /app/undeclared ]",
        hook='[ "$(cat /logs/artifacts/words)" = 3 ]',
    ),
    "verifiers-own-image": all_true(
        {
            "task.toml": '[verifier.environment]\nworkdir = "/srv"\nenv = {ROLE = "audit"}\n',
            "environment/Dockerfile": dockerfile("RUN touch /agents-image"),
            "tests/Dockerfile": dockerfile("COPY test.sh /tests/", "RUN touch /verifiers-image"),
            "solution/solve.sh": script("echo 9 >/logs/artifacts/answer"),
        },
        image="[ -e /verifiers-image -a ! -e /agents-image ]",
        settings='[ "$PWD $ROLE" = "/srv audit" ]',
        answer='[ "$(cat /logs/artifacts/answer)" = 9 ]',
    ),
}


def write_files(folder: Path, files: dict[str, str]) -> None:
    for path, text in ({"instruction.md": "Tie out the ledger.\n"} | files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def write_tasks(folder: Path, names: Iterable[str] = EXAMPLES) -> None:
    for name in names:
        write_files(folder / name, EXAMPLES[name].files)
