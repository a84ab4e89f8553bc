"""What is particular to gVisor, to a remote engine, and to a driver that is not on Linux."""

import asyncio
import hashlib
import os
import subprocess
from ipaddress import ip_address

import docker
import pytest

from tests.engines import REMOTE_SOCKET, forget_the_engine, forwarded
from tests.lab import calls, commands
from tests.provider import runs
from tieout.domain.errors import BadInput
from tieout.sandboxes import addresses, limits, toolkit
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.docker_relay import RelayChannel

pytestmark = pytest.mark.everywhere
on_gvisor = pytest.mark.parametrize("sandbox", ["gvisor"], indirect=True)
remotely = pytest.mark.parametrize("sandbox", ["remote"], indirect=True)
on_both = pytest.mark.parametrize("sandbox", ["gvisor", "remote"], indirect=True)


@pytest.fixture
def small_task(lab, busybox):
    lab.task(files={"task.toml": f'[environment]\ndocker_image = "{busybox}"\n'})


@on_both
async def test_a_real_harness_works_and_a_shared_verifier_sees_its_files(lab, sandbox, busybox):
    test = "#!/bin/sh\ncp /workspace/reward /logs/verifier/reward.txt\n"
    toml = 'artifacts = ["/tmp/kept"]\n[environment]\nnetwork_mode = "no-network"\nworkdir = "/workspace"\n'
    dockerfile = f"FROM {busybox}\nRUN mkdir /tmp\n"
    lab.task(files={"tests/test.sh": test, "task.toml": toml, "environment/Dockerfile": dockerfile})
    lab.provider.script = runs(line := "test -e /tests || echo unseen; echo 1 | tee reward /tmp/kept", final="done")
    attempt = await lab.run("codex")
    assert (attempt["outcome"], attempt["score"], lab.file(attempt, "reward")) == ("completed", 1, b"1\n")
    assert "unseen" in commands(attempt)[line]
    assert (len(calls(attempt)), "/tmp/kept" in attempt["artifacts"]) == (2, True)


@on_both
async def test_root_cannot_change_what_is_mounted(lab, sandbox, small_task):
    attempts = "touch io/x toolkit/x; rm io/control; ln -s / io/99.sh; chmod 777 io/control"
    attempt = await lab.run(f"$ cd /tieout; {attempts}; ls io/x toolkit/x io/99.sh; stat -c %a io/control")
    assert attempt["final_message"] == "644"


@on_gvisor
@pytest.mark.parametrize("runtime", ["runsc", "runsc-closed"])
async def test_the_agent_runs_on_gvisors_kernel_as_an_attempt_of_its_own(lab, sandbox, small_task, runtime):
    attempt = await lab.run("$ dmesg | head -1", runtime=runtime)
    assert "gVisor" in attempt["final_message"], attempt["reason"]
    assert lab.plan("$ dmesg | head -1", runtime=None).attempts[0].id != attempt["id"]


@on_gvisor
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"runtime": "runsc-plain"}, "not set up with --host-fifo=open.*runsc install"),
        ({"runtime": "runsc-closed", "network": "public"}, "not set up with --network=host, which a public"),
        ({"runtime": "kata"}, "no runtime 'kata'. It has"),
    ],
)
def test_a_runtime_that_would_not_work_is_refused_with_the_remedy(lab, sandbox, small_task, settings, message):
    with pytest.raises(BadInput, match=message):
        lab.plan("nop", **settings)


def test_a_runtime_is_never_silently_left_out(lab):
    with pytest.raises(BadInput, match="bubblewrap has no runtime 'runsc'"):
        lab.plan("nop", runtime="runsc")


@remotely
def test_the_remote_engine_really_has_none_of_our_files(lab, sandbox, busybox):
    for path in (lab.folder, default_cache()):
        with pytest.raises(docker.errors.APIError, match="source path does not exist"):
            docker.from_env().containers.create(busybox, "true", mounts=[docker.types.Mount("/x", str(path), "bind")])


@remotely
async def test_many_large_transfers_at_once_arrive_whole(lab, sandbox, small_task):
    content = os.urandom(3 * limits.MB)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + content)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.2", 0) as server:
        fetch = f"wget -qO- http://127.0.0.2:{server.sockets[0].getsockname()[1]} | sha256sum"
        attempt = await lab.run(f"$ for n in 1 2 3 4 5 6; do {fetch} & done; wait", network=["127.0.0.2"])
    assert attempt["final_message"].split()[::2] == [hashlib.sha256(content).hexdigest()] * 6


@remotely
async def test_a_lost_connection_is_an_error_and_no_score(lab, sandbox, small_task, monkeypatch):
    spawn = RelayChannel.spawn

    async def spawn_and_lose(self, script, *more):
        process = await spawn(self, script, *more)
        if "sleep 4321" in script:
            await process.connect()
            self._writer.transport.abort()
        return process

    monkeypatch.setattr(RelayChannel, "spawn", spawn_and_lose)
    attempt = await lab.run("$ echo done; sleep 4321")
    assert (attempt["outcome"], attempt["score"]) == ("error", None)


@remotely
async def test_a_full_disk_on_the_engines_machine_is_not_held_against_an_agent(lab, sandbox, small_task, monkeypatch):
    monkeypatch.setattr(limits, "full_disk", lambda folders: None)
    monkeypatch.setattr(limits, "MIN_FREE_MB", 2**40)
    attempt = await lab.run("$ echo done; sleep 100")
    assert (attempt["outcome"], "the Docker engine's disk" in attempt["reason"]) == ("error", True)


@remotely
async def test_over_tls_from_a_machine_that_has_no_programs_for_a_sandbox(lab, sandbox, small_task, monkeypatch):
    key, certificate = lab.folder / "key.pem", lab.folder / "cert.pem"
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*making, "-subj", "/CN=engine", "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    lab.write("ca.pem", certificate.read_text())
    with forwarded(REMOTE_SOCKET, f"OPENSSL-LISTEN:0,cert={certificate},key={key},cafile={certificate}") as port:
        env = {"DOCKER_HOST": f"tcp://127.0.0.1:{port}", "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": lab.folder}
        for name, value in (env | {"XDG_CACHE_HOME": lab.folder / "cache"}).items():
            monkeypatch.setenv(name, str(value))
        forget_the_engine()
        monkeypatch.setattr(toolkit, "is_linux", lambda: False)
        lab.provider.script = runs("echo $((6 * 7))", final="done")
        attempt = await lab.run("terminus")
    assert not list(toolkit.install(default_cache()).iterdir())
    assert (attempt["score"], "42" in commands(attempt)["echo $((6 * 7))"]) == (1, True)


def test_a_machines_own_subnets_are_read_from_ifconfig():
    listing = """en0: flags=8863<UP,BROADCAST,RUNNING> mtu 1500
        inet6 fe80::1c2a:3bff:fe4d:5e6f%en0 prefixlen 64 secured scopeid 0xb
        inet 93.184.216.34 netmask 0xffffff00 broadcast 93.184.216.255
        inet6 2606:2800:220:1::5 prefixlen 128 dynamic
        inet 93.184.1.2 --> 93.184.1.1 netmask 0xffffffff"""
    subnets = addresses.subnets_in_ifconfig(listing)
    near = ["93.184.216.1", "2606:2800:220:1::9", "93.184.1.2", "93.184.217.1"]
    assert [any(ip_address(each) in subnet for subnet in subnets) for each in near] == [True, True, True, False]


@on_gvisor
async def test_root_clears_a_reward_that_the_agent_has_locked_in(lab, sandbox, busybox):
    toml = f'[agent]\nuser = "1000"\n[environment]\nnetwork_mode = "no-network"\ndocker_image = "{busybox}"\n'
    test = "#!/bin/sh\necho 0 >/logs/verifier/reward.txt\n"
    lab.task(files={"task.toml": toml, "tests/test.sh": test})
    attempt = await lab.run("$ cd /logs/verifier; echo 1 >reward.txt; chmod 000 .")
    assert attempt["metrics"] == {"reward": 0}
