"""Plug-ins that are named by an entry point or as `module:Class`, and the errors for those that cannot be used."""

import importlib
import re
import sys
from importlib import metadata

import pytest

from tests.lab import CHECKOUT, SAYS_DONE, find_tasks
from tests.orchestrator.test_plan import ids
from tieout import BadInput, Criterion
from tieout.adapters.harnesses import HARNESSES
from tieout.adapters.tasks.benchmark import BENCHMARKS
from tieout.domain.plugins import CODE, FORMERLY_AT_THE_TOP, installed_entry_points
from tieout.domain.records import digest
from tieout.graders.checks import CHECKS
from tieout.graders.scoring.policies import POLICIES
from tieout.graders.versions import CHECK_VERSION, PAID_VERSION, verdict_key
from tieout.orchestrator.planning.plugin_code import with_code_digests
from tieout.sandboxes.choose import BACKENDS

DESK = """
import tieout

class Brief(tieout.OnDeliverable):
    async def assess(self, criterion, record):
        if len((await self.target(record)).split()) > 5:
            raise tieout.Unmet("too long")
        return tieout.CheckVerdict(credit=0.5, reason="short")

class Idle(tieout.Harness):
    model_use = "optional"

    def install(self, cache):
        return tieout.Installation(version="1")

    async def run(self, assignment):
        pass

class AlsoIdle(Idle):
    pass

class Unfinished(tieout.Check):
    pass

class Box:
    prepare = start = remove_leftovers = print
"""


@pytest.fixture
def install(lab, monkeypatch):
    """Installs the package `desk`, with entry points by group. It is then imported anew, as by a new command."""

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] in ("desk", *FORMERLY_AT_THE_TOP)]:
            del sys.modules[name]
        importlib.invalidate_caches()
        installed_entry_points.cache_clear()

    def install(source=DESK, **groups):
        lab.write("site-packages/desk.py", source)
        lab.write("site-packages/desk-1.dist-info/METADATA", "Name: desk\nVersion: 1\n")
        sections = "".join(f"[tieout.{group}]\n{line}\n" for group, line in groups.items())
        lab.write("site-packages/desk-1.dist-info/entry_points.txt", sections)
        monkeypatch.syspath_prepend(lab.folder / "site-packages")
        forget()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield install
    forget()


async def test_a_check_is_found_by_its_entry_point_and_checks_again_after_an_edit(lab, install):
    lab.task(criteria=[SAYS_DONE | {"check": {"type": "brief"}}])
    install(checks="brief = desk:Brief")
    assert (await lab.run("$ echo all done"))["score"] == 0.5
    install(DESK.replace("> 5", "> 1"), checks="brief = desk:Brief")
    again = await lab.run("$ echo all done")
    assert (again["score"], len(again["tries"])) == (0, 1)
    with pytest.raises(BadInput, match="Did you mean 'brief'"):
        CHECKS.load("breif")


async def test_a_check_that_returns_no_verdict_leaves_only_its_own_criterion_ungraded(lab, install):
    lab.task(criteria=[SAYS_DONE, SAYS_DONE | {"id": "brief", "check": {"type": "brief"}}])
    install(DESK.replace('tieout.CheckVerdict(credit=0.5, reason="short")', "True"), checks="brief = desk:Brief")
    done, brief = (await lab.run("$ echo all done"))["verdicts"]
    assert (done["status"], brief["status"]) == ("met", "ungraded")
    assert "returned True. Return met(...)" in brief["reason"]


GREETER = """
class Greeter(Idle):
    class Options(tieout.Record):
        word: str = "hello"
        times: int = 1

    def final_message(self, steps):
        return self.options.word * self.options.times

class SetsItsOwn(Greeter):
    def __init__(self, agent):
        super().__init__(agent)
        self.options = self.Options.model_validate(self.agent.options)
"""


@pytest.mark.parametrize("harness", ["desk:Greeter", "desk:SetsItsOwn"])
async def test_a_users_harness_reads_its_options_with_their_defaults(lab, install, harness):
    install(DESK + GREETER)
    assert (await lab.run({"harness": harness, "times": 2}))["final_message"] == "hellohello"


async def test_a_fault_in_a_users_harness_names_it(lab, install):
    install(DESK.replace("assignment):\n        pass", "assignment):\n        self.word"), harnesses="idle = desk:Idle")
    attempt = await lab.run({"harness": "idle"})
    assert attempt["outcome"] == "error"
    assert "the harness idle, or tieout, failed: AttributeError" in attempt["reason"]
    assert "(desk.py, line 17)" in attempt["reason"]


QUITTERS = """
import asyncio, sys

class Quits(Idle):
    async def run(self, assignment):
        sys.exit(3)

class QuitsLate(Idle):
    def final_message(self, steps):
        sys.exit(3)

class QuitsInATask(Quits):
    async def run(self, assignment):
        await asyncio.create_task(super().run(assignment))

class Quitting(tieout.Check):
    async def assess(self, criterion, record):
        sys.exit("no")

class QuittingLoader(tieout.Benchmark):
    def write_tasks(self, folder):
        sys.exit(0)
"""


@pytest.mark.parametrize("harness", ["desk:Quits", "desk:QuitsLate"])
async def test_a_harness_that_exits_ends_only_its_own_attempt(lab, install, harness):
    install(DESK + QUITTERS)
    quitter, other = await lab.run_all({"harness": harness}, "$ echo all done")
    assert (quitter["outcome"], other["score"]) == ("error", 1)
    assert re.search(r"desk.py, line \d+, called sys.exit\(3\)", quitter["reason"])


async def test_a_check_that_exits_leaves_only_its_own_criterion_ungraded_and_the_list_says_why(lab, install):
    install(DESK + QUITTERS)
    lab.task(criteria=[SAYS_DONE, SAYS_DONE | {"id": "mine", "check": {"type": "desk:Quitting"}}])
    done, mine = (await lab.run("$ echo all done"))["verdicts"]
    assert (done["status"], mine["status"]) == ("met", "ungraded")
    assert "called sys.exit('no')" in mine["reason"]
    assert "mine: the check failed" in lab.tieout("attempts", "test").stdout


def test_an_exit_in_a_task_that_a_plugin_started_spares_the_workers_other_attempts(lab, install):
    install(DESK + QUITTERS)
    lab.sweep({"name": "quitter", "harness": "desk:QuitsInATask"}, "$ sleep 2; echo all done", retries={"attempts": 0})
    path = {"PYTHONPATH": str(lab.folder / "site-packages")}
    lab.tieout("run", "sweep.yaml", status=1, env=path, through=["timeout", "300"])
    attempts = {each["agent"]: each for each in lab.json("attempts", "test")}
    assert ("sys.exit(3)" in attempts["quitter"]["reason"], attempts["mine"]["score"]) == (True, 1)


def test_a_loader_that_exits_does_not_pass_for_a_run_that_went_well(lab, install):
    install(DESK + QUITTERS)
    lab.sweep("nop", tasks=[{"benchmark": "desk:QuittingLoader"}])
    path = {"PYTHONPATH": str(lab.folder / "site-packages")}
    assert "called sys.exit(0)" in lab.tieout("run", "sweep.yaml", status=1, env=path).stderr


def test_a_module_that_exits_is_refused(install):
    install(f"{DESK}raise SystemExit(0)")
    with pytest.raises(BadInput, match=r"cannot be loaded: .*sys.exit\(0\)"):
        HARNESSES.load("desk:Idle")


@pytest.mark.parametrize(
    ("method", "complaint"),
    [
        ("def run(self, assignment): pass", "write `async def run`"),
        ("def annotate(self, assignment, steps): return steps", "write `async def annotate`"),
        ("async def run(self, assignment): raise asyncio.CancelledError", "a CancelledError of its own"),
        ("def run(self, assignment): return asyncio.sleep(0)", None),
    ],
)
async def test_a_slip_with_async_is_named(lab, install, method, complaint):
    install(f"{DESK}import asyncio\nclass Mine(Idle):\n    {method}")
    reason = (await lab.run({"harness": "desk:Mine"}))["reason"]
    assert complaint in reason if complaint else reason is None


@pytest.mark.parametrize("name", ["desk.Brief", "local/desk.py:Brief"])
def test_a_class_that_is_named_in_another_way_gets_the_form(name):
    with pytest.raises(BadInput, match="as `module:Class`"):
        CHECKS.load(name)


def test_the_code_and_the_class_behind_a_harnesss_entry_point_identify_an_attempt(lab, install):
    seen = []
    for source, name in [(DESK, "Idle"), (DESK + "x = 1\n", "Idle"), (DESK, "AlsoIdle"), (DESK, "Idle")]:
        install(source, harnesses=f"idle = desk:{name}")
        seen += ids(lab, {"harness": "idle"})
    assert (len(set(seen)), seen[0]) == (3, seen[-1])


def test_the_checks_of_tieouts_own_suites_have_no_code_digest_and_are_free_to_run_again(lab, install):
    install(checks="brief = desk:Brief")
    ours, theirs = {"type": "retrieval", "expected": [["exhibit:1"]]}, {"type": "brief"}
    lab.task(criteria=[SAYS_DONE | {"check": ours}, SAYS_DONE | {"id": "brief", "check": theirs}])
    marked = with_code_digests(find_tasks(lab.folder / "tasks")[0]).rubric.criteria
    assert [CODE in each.check for each in marked] == [False, True]
    for check, version in [(ours, CHECK_VERSION), (theirs, PAID_VERSION)]:
        criterion = Criterion(id="a", text="A.", check=check)
        assert verdict_key(criterion, {}, None) == digest(version, "A.", check, {})


@pytest.mark.parametrize("name", ["number", "governance"])
def test_a_name_that_tieout_has_too_is_refused_and_spoils_no_other(install, name):
    install(checks=f"{name} = desk:Brief")
    with pytest.raises(BadInput, match=f"the packages desk and tieout each have a check called '{name}'. Uninstall"):
        CHECKS.load(name)
    assert CHECKS.load("contains").__name__ == "Contains"


@pytest.mark.parametrize(
    ("source", "name", "complaint"),
    [
        (DESK, "gone", "an entry point for desk:Gone, cannot be loaded: AttributeError.* Mend or uninstall"),
        ("def (", "desk:Brief", "cannot be loaded: SyntaxError.*desk.py"),
        ("import lacking", "desk:Brief", "No module named 'lacking'. Install it"),
        (DESK, "desk:Unfinished", "lacks methods that a check needs. Add assess"),
        (DESK, "desk:Idle", "is not a subclass of tieout.Check"),
        (DESK, "graders.mine:Brief", "Install it, or set PYTHONPATH"),
    ],
)
def test_a_broken_plugin_is_refused_with_its_cause(install, source, name, complaint):
    install(source, checks="gone = desk:Gone")
    with pytest.raises(BadInput, match=complaint):
        CHECKS.load(name)


def test_each_kind_has_its_base_and_a_sandbox_needs_only_its_methods(install):
    install(sandboxes="box = desk:Box")
    assert BACKENDS.load("box").__name__ == "Box"
    for registry, complaint in [
        (HARNESSES, "tieout.Harness"),
        (BENCHMARKS, "tieout.Benchmark"),
        (POLICIES, "tieout.Policy"),
        (BACKENDS, "Add prepare, remove_leftovers, start"),
    ]:
        with pytest.raises(BadInput, match=complaint):
            registry.load("desk:Brief")


@pytest.mark.parametrize(
    "line",
    [
        "from graders.checks.base import Unmet",
        "from domain.errors import BadInput",
        "from adapters.benchmarks.base import Benchmark",
        "from tieout.graders.policies.base import Policy",
    ],
)
def test_an_import_by_an_old_name_gets_the_upgrade_step_even_where_a_checkout_lets_it_work(install, monkeypatch, line):
    monkeypatch.syspath_prepend(CHECKOUT)
    install(f"{line}\n{DESK}")
    with pytest.raises(BadInput, match="Import what it needs with `from tieout import"):
        CHECKS.load("desk:Brief")


def test_a_package_adds_a_command_and_its_broken_ones_spoil_no_other(lab, install):
    install("def hello(): print('Hello.')", commands="hello = desk:hello\ngone = desk:gone\nrun = desk:hello")
    done = lab.tieout("hello", env={"PYTHONPATH": str(lab.folder / "site-packages")})
    assert done.stdout == "Hello.\n"
    assert "each have a command called 'run'" in done.stderr
    assert "the command 'gone', an entry point for desk:gone, cannot be loaded" in done.stderr


def test_a_toolset_may_not_take_a_tools_name(lab, install):
    source = "from tieout.adapters.dataroom.toolset import Toolset\nclass Tools(Toolset): parameters = {'search': {}}"
    install(source, toolsets="mine = desk:Tools")
    search = '[{"type": "function", "function": {"name": "search", "parameters": {}}}]'
    lab.task(files={"tools.json": search, "dataroom.yaml": ""})
    with pytest.raises(BadInput, match=r"'search' is a tool of .* and of another module"):
        lab.plan("tools")


def test_an_install_with_none_of_tieouts_entry_points_is_refused(install, monkeypatch):
    install()
    monkeypatch.setattr(metadata, "entry_points", lambda: metadata.EntryPoints(()))
    with pytest.raises(BadInput, match="Run scripts/setup"):
        CHECKS.load("number")
