"""What makes another machine ready for attempts, and a whole sweep on several."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

from tests.lab import CHECKOUT, need
from tests.servers import free_ports, postgres_programs, weed
from tieout.domain.errors import BadInput
from tieout.domain.task import Environment
from tieout.orchestrator.cluster import shipping
from tieout.orchestrator.cluster.node import Node, this_version
from tieout.orchestrator.cluster.portable import can_be_graded_anywhere
from tieout.orchestrator.cluster.ray_start import check_address
from tieout.orchestrator.cluster.unhealthy import UnhealthyNodes
from tieout.sandboxes import toolkit
from tieout.sandboxes.bubblewrap import Bubblewrap
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.docker import Docker


async def send(node, key, archive):
    with archive.open("rb") as file:
        while chunk := file.read(2**20):
            await node.receive(key, zstandard.compress(chunk))


async def test_a_node_with_an_empty_cache_starts_a_sandbox_from_what_it_is_sent(tmp_path, monkeypatch):
    tools, image = toolkit.install(default_cache()), Bubblewrap(default_cache(), []).prepare(Environment())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    key, node = shipping.pack_path(tools, tmp_path / "archive"), Node()
    _, scratch, _, _ = await node.open(this_version(), Bubblewrap, [])
    assert await node.find_path(key) is None
    await send(node, key, tmp_path / "archive")
    there = await node.unpack_path(key)
    await node.try_image(image, there)
    await node.close()
    assert there.is_relative_to(tmp_path / "cache")
    assert not scratch.exists()
    assert await node.find_path(shipping.pack_path(tools, tmp_path / "again")) == there


def test_a_changed_file_is_sent_again(tmp_path):
    (program := tmp_path / "-my agent").write_text("one")
    program.chmod(0o755)
    first = shipping.pack_path(program, tmp_path / "archive")
    there = shipping.unpack_path(tmp_path / "cache", first, tmp_path / "archive")
    assert (there.read_text(), os.access(there, os.X_OK)) == ("one", True)
    program.write_text("two")
    assert shipping.pack_path(program, tmp_path / "archive") != first


async def test_an_image_that_a_node_lacks_is_loaded_there(engine, busybox, tmp_path):
    container = engine.containers.create(busybox, ["true"])
    reference = container.commit(changes=f"ENV MADE_IN={tmp_path.name}").id
    container.remove()
    node = Node()
    backend, *_ = await node.open(this_version(), Docker, [])
    backend.save_image(reference, tmp_path / "archive")
    engine.images.remove(reference)
    assert not await node.has_image(reference)
    await send(node, "image", tmp_path / "archive")
    there = await node.unpack_image("image")
    try:
        await node.try_image(backend.prepare(Environment(docker_image=there)), toolkit.install(default_cache()))
    finally:
        await node.close()
        engine.images.remove(there)


@pytest.mark.parametrize(("differs", "message"), [("code", "not the same"), ("processor", "the driver is other")])
async def test_a_node_of_another_build_is_unfit(differs, message):
    with pytest.raises(BadInput, match=message):
        await Node().open(this_version()._replace(**{differs: "other"}), Bubblewrap, [])


def test_an_unfit_node_is_asked_again_and_is_not_waited_for_without_end():
    now = 0
    unhealthy = UnhealthyNodes(lambda: now)
    assert (unhealthy.add("a", "full"), unhealthy.barred) == (True, {"a"})
    now = 31
    assert (unhealthy.barred, unhealthy.add("a", "full"), unhealthy.hopeless(["a"])) == (set(), False, None)
    now = 301
    unhealthy.add("a", "still full")
    assert [unhealthy.hopeless(nodes) for nodes in (["a"], ["a", "b"], [])] == ["still full", None, None]
    assert (unhealthy.remove("a"), unhealthy.barred, unhealthy.hopeless(["a"])) == (True, set(), None)


def test_libraries_for_another_python_are_refused(tmp_path):
    (tmp_path / "lib/python2.7").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(Path(shutil.which("python3")))
    with pytest.raises(BadInput, match=r"is not python2\.7"):
        shipping.check_python(tmp_path)


def test_a_wrong_address_is_refused_at_once():
    closed = f"127.0.0.1:{free_ports(1)[0]}"
    for address, message in ((closed, "no Ray head answers"), (f"ray://{closed}", "HOST:PORT"), ("head", "HOST:PORT")):
        with pytest.raises(BadInput, match=message):
            check_address(address)


@pytest.mark.parametrize(("actor", "more"), [("worker", set()), ("grader", {"tieout.graders.grade"})])
def test_an_actor_loads_no_heavy_module_that_it_may_never_need(actor, more):
    code = f"import sys, tieout.orchestrator.cluster.{actor}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    heavy = {"ray", "sqlalchemy", "litellm", "openpyxl", "numpy", "tieout.graders.grade"}
    assert heavy.intersection(loaded) == {"ray", *more}


@pytest.mark.parametrize(
    ("check", "model", "is_portable"),
    [
        ("contains", {"base_url": "http://models.internal:8000/v1"}, True),
        ("contains", {"base_url": "http://localhost:8000/v1"}, False),
        ("own:Check", {"base_url": "http://models.internal:8000/v1"}, False),
    ],
)
def test_what_only_the_drivers_machine_has_keeps_grading_there(lab, check, model, is_portable):
    lab.task(criteria=[{"id": "a", "text": "Says so.", "check": {"type": "contains", "text": "so"}}])
    plan = lab.plan("nop", model=lab.model() | model, judge={"model": "m"})
    plan.tasks[0].rubric.criteria[0].check["type"] = check
    assert can_be_graded_anywhere(plan.tasks[0], plan.settings) == is_portable


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_a_sweep_ends_whole_after_a_node_and_then_the_driver_are_lost():
    need(not os.getuid() and postgres_programs() and shutil.which("ip"), "it needs root, PostgreSQL and iproute2")
    if not weed():
        pytest.skip("SeaweedFS is not installed")
    command = [sys.executable, "-m", "benchmarks.cluster", "--tasks=6"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=1400)
    assert (done.returncode, "Every score is right" in done.stdout) == (0, True), done.stdout + done.stderr
