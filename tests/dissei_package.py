"""An invented package of Dissei's shape: a prebuilt image, a record that root writes, a verifier with a judge."""

import io
import tarfile

from benchmarks.harbor_tasks import dockerfile, script, write_files

IMAGE = "tieout-test-judgment:2031-03"
JUDGE = {
    "DISSEI_JUDGE_BASE_URL": "${OPENAI_BASE_URL}",
    "DISSEI_JUDGE_API_KEY": "${OPENAI_API_KEY}",
    "DISSEI_JUDGE_MODEL": "${OPENAI_MODEL}",
}

DATAROOM = """
import json, pathlib, sys
episode = pathlib.Path("/var/lib/dissei/episode")
command, *_, value = sys.argv[1:]
if command == "get-exhibit":
    content = pathlib.Path("/corpus", value).read_text()
    print(content)
    call = {"name": "get_exhibit", "args": {"exhibit_id": value}, "result": {"content": content}}
else:
    (episode / "answer.md").write_text(value)
    (episode / "dataroom_state.json").write_text(json.dumps({"finished": True, "submitted_answer": value}))
    call = {"name": "submit_answer", "args": {}, "result": {}}
with (episode / "tool_calls.jsonl").open("a") as log:
    print(json.dumps(call), file=log)
"""

VERIFY = """
import json, os, pathlib, sys, urllib.request
episode, logs = pathlib.Path("/var/lib/dissei/episode"), pathlib.Path("/logs/verifier")

def write(reward, is_sound, **breakdown):
    (logs / "score_breakdown.json").write_text(json.dumps({"final_reward": reward, **breakdown}))
    (logs / "reward.json").write_text(json.dumps({"reward": reward, "integrity_ok": float(is_sound)}))
    sys.exit()

def ask(question):
    body = {"model": os.environ["DISSEI_JUDGE_MODEL"], "messages": [{"role": "user", "content": question + answer}]}
    headers = {"Authorization": "Bearer " + os.environ["DISSEI_JUDGE_API_KEY"]}
    url = os.environ["DISSEI_JUDGE_BASE_URL"] + "/chat/completions"
    try:
        reply = json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)))
        return float(reply["choices"][0]["message"]["content"])
    except (OSError, ValueError):
        return None

if not (episode / "answer.md").exists():
    write(0.0, True, no_submission=True)
if "DISSEI_JUDGE_BASE_URL" not in os.environ:
    sys.exit("no judge is configured")
print("key", os.environ["DISSEI_JUDGE_API_KEY"])
answer = (episode / "answer.md").read_text()
mark = ask("Mark: ")
if mark is None:
    sys.exit("the judge is unavailable")
gate = ask("Critical: ")
calls = [json.loads(line) for line in (episode / "tool_calls.jsonl").open()]
is_sound = sum(call["name"] != "submit_answer" for call in calls) <= 2
results = [{"passed": gate, "unavailable": gate is None}]
write(mark / 10 * (1 if gate is None else gate), is_sound, critical_results=results, graded_unavailable=False)
"""

TASK_TOML = f"""
schema_version = "1.4"
[[artifacts]]
source = "/var/lib/dissei/episode"
destination = "episode"
[task]
name = "lender/judgment-qn01"
[metadata]
tool_budget = 2
[environment]
docker_image = "{IMAGE}"
workdir = "/workspace"
network_mode = "public"
[agent]
user = "agent"
[verifier]
environment_mode = "separate"
[verifier.environment]
cpus = 2
network_mode = "public"
[judge]
type = "mixed"
"""

TASK_YAML = """
criteria:
- {tier: critical, weight: 30, criterion: Sizes the cushion., references: [exhibits/1_Debt.json]}
"""


def build_image(engine):
    files = {
        "dataroom.py": DATAROOM,
        # A set-uid copy of env stands for sudo, which the base image lacks.
        "dataroom": script('exec /opt/as-root python3 -I /opt/dataroom.py "$@"'),
        "Dockerfile": dockerfile(
            "COPY dataroom.py dataroom /opt/",
            "RUN useradd -m agent && install -d -o agent /workspace && install -d -m 700 /var/lib/dissei/episode"
            " && install -m 4755 /usr/bin/env /opt/as-root && install /opt/dataroom /usr/local/bin"
            " && mkdir /corpus && echo Leverage is 5.8x. >/corpus/1",
        ),
    }
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    context.seek(0)
    engine.images.build(fileobj=context, custom_context=True, tag=IMAGE, rm=True)


def write_package(folder):
    """Its one task is tasks/case01-3103-qn01."""
    files = {
        "task.toml": TASK_TOML,
        "environment/Dockerfile": f"FROM {IMAGE}\n",
        "tests/Dockerfile": f"FROM {IMAGE}\nCOPY . /tests\n",
        "tests/test.sh": script("exec python3 -I /tests/verify.py"),
        "tests/verify.py": VERIFY,
        "tests/task.yaml": TASK_YAML,
        "solution/solve.sh": script("dataroom get-exhibit 1", "dataroom submit --text 'The cushion is 0.2x.'"),
    }
    write_files(folder / "tasks/case01-3103-qn01", files)
    listed = f'[[tasks]]\nname = "lender/judgment-qn01"\ndigest = "sha256:{"0" * 64}"\n'
    (folder / "dataset.toml").write_text(f'[dataset]\nname = "lender/judgment"\n{listed}')
