"""What a compose file may say, and that it takes nothing of the host's without leave. No engine is needed."""

import pytest
import yaml

from benchmarks.harbor_tasks import dockerfile, write_files
from tieout.adapters.tasks.task_folder import load_task
from tieout.domain.compose import interpolate
from tieout.domain.errors import BadInput
from tieout.domain.records import digest
from tieout.domain.redaction import Redactor
from tieout.domain.verifier import Artifact, Hook
from tieout.orchestrator.planning.compose_grants import with_grants
from tieout.orchestrator.planning.config import ComposeEntry, SweepFile
from tieout.orchestrator.planning.secret_variables import with_secrets

OUTSIDE = "leads outside the task's folder"
PASSWORD = "x7Kq92mZp4Lw81Vb"
SWEEP = SweepFile(name="test", tasks=["tasks"], agents=[{"harness": "nop"}])


@pytest.fixture
def load(tmp_path):
    """Loads a task with the service `db`, beside a private file and links to it."""
    write_files(tmp_path, {"private/key": "KEY=private", "private/Dockerfile": "FROM x", "store/db": ""})

    def load(db, files=None, allowed=None, name="task", **more):
        written = yaml.safe_dump({"services": {"db": {"image": "db"} | db}, **more})
        own = {"environment/Dockerfile": "FROM x", "environment/docker-compose.yaml": written, "tests/test.sh": ""}
        write_files(folder := tmp_path / name, own | {"instruction.md": "Work."} | (files or {}))
        (folder / "links").mkdir(exist_ok=True)
        if not (folder / "links/key").exists():
            (folder / "links/key").symlink_to(tmp_path / "private/key")
        return with_grants(load_task(folder), ComposeEntry(**allowed or {}), tmp_path, [tmp_path / "store", folder])

    return load


@pytest.mark.parametrize(
    ("db", "more", "message"),
    [
        ({"volumes": ["/etc:/x:ro"]}, {}, r"asks to read /etc.*mounts: \[/etc\]"),
        ({"volumes": ["~:/x:ro"]}, {}, "asks to read"),
        ({"volumes": ["./../../private:/x"]}, {}, "asks to write to .*private"),
        ({"volumes": [{"type": "bind", "source": "../links/key", "target": "/x"}]}, {}, "asks to write to .*key"),
        ({"volumes": ["${NOWHERE:-/etc}:/x:ro"]}, {}, "asks to read /etc"),
        ({"volumes": ["../links:/x:ro"]}, {}, OUTSIDE),
        ({"volumes": ["./a:/tieout/io"]}, {}, "nothing can be mounted"),
        ({"volumes": ["data:/x"]}, {}, "'data' is not declared"),
        ({"volumes": ["${HOST_VERIFIER_LOGS_PATH}:/logs/verifier"]}, {}, "only main has /logs/verifier"),
        ({}, {"volumes": {"data": {"driver_opts": {"o": "bind", "device": "/"}}}}, "not allow 'driver_opts'"),
        ({}, {"volumes": {"data": {"external": True}}}, "not allow 'external'"),
        ({}, {"networks": {"default": {"external": True}}}, "not allow 'external'"),
        ({}, {"networks": {"default": {"driver": "host"}}}, "driver"),
        ({}, {"include": ["../../private/compose.yaml"]}, "not allow 'include'"),
        ({"secrets": ["s"]}, {"secrets": {"s": {"file": "../../private/key"}}}, "asks to read .*key"),
        ({"secrets": ["s"]}, {"secrets": {"s": {"environment": "HOME"}}}, "not allow 'environment'"),
        ({"configs": ["s"]}, {"configs": {"s": {"file": "/etc/passwd"}}}, "asks to read /etc/passwd"),
        ({"env_file": "../../private/key"}, {}, OUTSIDE),
        ({"env_file": [{"path": "../links/key"}]}, {}, OUTSIDE),
        ({"build": "../../private"}, {}, OUTSIDE),
        ({"build": "https://example.test/a.git"}, {}, OUTSIDE),
        ({"build": {"dockerfile": "../../private/Dockerfile"}}, {}, OUTSIDE),
        *(({"build": {key: "x"}}, {}, f"not allow '{key}'") for key in ("ssh", "additional_contexts", "network")),
        *(({key: "host"}, {}, f"not allow '{key}'") for key in ("pid", "ipc", "extends", "volumes_from", "runtime")),
        ({"network_mode": "host"}, {}, "network_mode"),
        ({"environment": ["HOME"]}, {}, r"your variable HOME.*variables: \[HOME\]"),
        ({"environment": {"URL": "a://${A:-$HOME}@b"}}, {}, "your variable HOME"),
        ({"privileged": "true"}, {}, "privilege privileged"),
        ({"cap_add": ["CHOWN", "cap_net_raw"]}, {}, "privilege NET_RAW"),
        ({"devices": ["/dev/vda:/dev/null"]}, {}, "privilege /dev/vda"),
        ({"security_opt": ["seccomp:unconfined"]}, {}, "privilege seccomp:unconfined"),
        ({"depends_on": ["bd"]}, {}, "'bd', which is no service"),
        ({"depends_on": ["db"]}, {}, "depend on each other"),
        ({"healthcheck": {"interval": 5}}, {}, "not a duration"),
        ({"command": "echo ${A"}, {}, "no closing brace"),
    ],
)
def test_what_reaches_beyond_the_task_or_makes_no_sense_is_refused(load, db, more, message):
    with pytest.raises(BadInput, match=message):
        load(db, **more)


def test_an_allowed_folder_opens_no_other_and_none_that_is_private(load):
    reading = {"mounts": ["private"]}
    assert load({"volumes": ["../../private/key:/x:ro"]}, allowed=reading).environment.compose.host_paths
    with pytest.raises(BadInput, match="writable_mounts"):
        load({"volumes": ["../../private:/x"]}, allowed=reading)
    with pytest.raises(BadInput, match=r"would show .*store"):
        load({"volumes": ["../..:/x:ro"]}, allowed={"mounts": ["."]})


def test_services_get_only_the_variables_that_are_listed(load, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "private")
    environment = ["A=${JUDGE_KEY:-none}", "B=$DESK $$DESK", "LISTED", "UNSET", "C=${REGION}"]
    files = {"environment/.env": "REGION=eu", "environment/db.env": "D='$DESK'\nE=$DESK\nC=replaced"}
    files["task.toml"] = '[environment.env]\nDESK = "credit"'
    db = {"environment": environment, "env_file": "db.env", "command": "echo ${JUDGE_KEY} $REGION"}
    task = load(db, files, {"variables": ["LISTED", "UNSET"]})
    compose = task.environment.filled_from({"JUDGE_KEY": "private", "LISTED": "a$b"}).compose
    given = {"A": "none", "B": "credit $DESK", "C": "eu", "D": "$DESK", "E": "credit", "LISTED": "a$b"}
    assert (compose.environment_of("db"), compose.services["db"].command) == (given, ("echo", "eu"))
    with pytest.raises(BadInput, match="would name a variable of yours"):
        load(db, files | {"environment/.env": "REGION='${JUDGE_KEY}'"})


def test_interpolation_is_that_of_compose():
    text = "$A ${A} $$A ${E:-d} ${E-d} ${U-d} ${A:+y} ${E:+y} ${E+y} ${U:-${A:-x}} ${U:-{}} $ $1"
    assert interpolate(text, {"A": "a", "E": ""}) == "a a $A d  d y  y a {} $ $1"
    with pytest.raises(BadInput, match="needs the variable E"):
        interpolate("${E:?}", {"E": ""})


def test_the_mounts_that_older_harbor_tasks_spell_out_are_dropped(load):
    main = {"build": {"context": "${CONTEXT_DIR}"}, "image": "${MAIN_IMAGE_NAME}", "user": 1000, "working_dir": "/app"}
    main |= {"volumes": ["${HOST_AGENT_LOGS_PATH}:${ENV_AGENT_LOGS_PATH}"]}
    main |= {"deploy": {"resources": {"limits": {"cpus": "${CPUS}", "memory": "${MEMORY}"}}}}
    files = {"task.toml": "[environment]\ncpus = 1\nmemory_mb = 512"}
    environment = load({}, files, services={"main": main}).environment
    assert (environment.compose.services["main"].volumes, environment.user, environment.workdir) == ((), "1000", "/app")
    assert (environment.build_context.name, environment.docker_image) == ("environment", None)


def test_identity_follows_mounted_files_and_not_the_tasks_place(load):
    def setup(name, content):
        return load({"volumes": ["./seed:/seed"]}, {"environment/seed/a": content}, name=name).environment.setup

    assert setup("one", "1") == setup("two", "1") != setup("three", "2")


def test_hooks_and_artifacts_with_no_service_keep_their_digests():
    as_before = [{"command": "a", "seconds": 60.0, "user": None}, {"source": "/a", "exclude": []}]
    assert digest([Hook(command="a"), Artifact(source="/a")]) == digest(as_before)


def test_grading_again_gives_a_verifier_back_the_secrets_that_services_had(load, tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER_KEY", PASSWORD)
    toml = 'verifier = {environment_mode = "separate", env.EXPECTED = "${LEDGER_KEY}"}'
    files = {"task.toml": toml, "tests/Dockerfile": "FROM x"}
    allowed = {"variables": ["LEDGER_KEY", "DESK"], "privileges": ["privileged"]}
    ran = load({"environment": ["LEDGER_KEY", "DESK"], "privileged": True}, files, allowed)
    again = with_grants(load_task(ran.folder), ComposeEntry(variables=["LEDGER_KEY"]), tmp_path, [], runs_agents=False)
    storing, grading = (Redactor(each.secrets) for each in with_secrets([ran, again], SWEEP))
    stored = storing.content(PASSWORD.encode())
    assert (stored[:2], grading.restored(stored)) == (b"[#", PASSWORD.encode())


@pytest.fixture
def plan(lab, engine):
    """Plans a task whose compose file, in that folder, gives `main` these variables."""

    def plan(environment, folder="environment"):
        lab.sandbox = "docker"
        written = yaml.safe_dump({"services": {"main": {"environment": environment}}})
        files = {f"{folder}/Dockerfile": dockerfile(), f"{folder}/docker-compose.yaml": written, "tests/test.sh": ""}
        toml = 'environment.network_mode = "no-network"\nverifier.environment_mode = "separate"'
        lab.task(files=files | {"task.toml": toml})
        return lab.plan("nop", compose={"variables": ["DB", "DESK"]})

    return plan


@pytest.mark.parametrize(
    ("environment", "is_masked", "identifies"),
    [
        ({"DB_PASSWORD": "${DB}"}, True, False),
        ({"AUTHORIZATION": "Bearer $DB"}, True, False),
        ({"URL": "postgres://${DESK:-app}:${DB:?}@db:5432/a"}, True, False),
        ({"URL": "${DESK:-redis://:${DB}@db}"}, True, False),
        ({"DSN": "host=db password=${DB} user=app"}, True, False),
        ({"DB_PASSWORD": "${DB}", "MODEL": "${DB}"}, True, True),
        ({"URL": "postgres://${DB}:open@db:5432/${DB}"}, False, True),
    ],
)
def test_a_variable_is_a_secret_by_what_a_service_takes_it_for(load, monkeypatch, environment, is_masked, identifies):
    monkeypatch.setenv("DB", PASSWORD)
    (task,) = with_secrets([load({"environment": environment}, allowed={"variables": ["DB"]})], SWEEP)
    assert (PASSWORD not in Redactor(task.secrets).text(f"It is {PASSWORD}.")) == is_masked
    assert bool(task.environment.identifying_variables["DB"]) == identifies


@pytest.mark.parametrize("folder", ["environment", "tests"])
def test_a_services_new_password_repeats_nothing(plan, monkeypatch, folder):
    def versions(password, desk):
        monkeypatch.setenv("DB", password)
        monkeypatch.setenv("DESK", desk)
        (attempt,) = plan({"DB_PASSWORD": "${DB}", "DESK": None}, folder).attempts
        assert password in {each.value for each in attempt.task.secrets}
        return attempt.id, attempt.task.verifier.version

    assert versions(PASSWORD, "rates") == versions(PASSWORD[::-1], "rates") != versions(PASSWORD, "credit")


@pytest.mark.parametrize("folder", ["environment", "tests"])
def test_a_listed_variable_that_is_needed_and_unset_is_refused_before_the_run(plan, monkeypatch, folder):
    monkeypatch.delenv("DB", raising=False)
    monkeypatch.setenv("DESK", "")
    for line, name in (("A=${DB}", "DB"), ("A=${DB:?set it}", "DB"), ("A=${DESK:?}", "DESK"), ("A=${DESK+$DB}", "DB")):
        with pytest.raises(BadInput, match=f"task 'task': the compose file needs the variable {name},"):
            plan([line], folder)
    (task,) = plan(["DB", "A=${DB:-a}", "B=${DESK?}", "C=${DESK-$DB}"], folder).tasks
    environment = task.verifier.environment if folder == "tests" else task.environment
    assert environment.filled_from(task.variables).compose.environment_of("main") == {"A": "a", "B": "", "C": ""}
