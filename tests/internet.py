"""A machine and the world around it, as two network namespaces that lead nowhere else.

Every address here is assigned inside them. As a program, this file is the servers of either.
"""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE

from tieout.sandboxes.docker_runtime import GVISOR_FLAGS, NETWORK_FLAGS

PORT = 7000
ABSTRACT_SOCKET = "tieout-test"
# They must count as public, so they are from the ranges that AS112 keeps for traffic that should never have been sent.
PUBLIC, PUBLIC_6 = "192.175.48.10", "2620:4f:8000:1::10"
ROUTER, ROUTER_6 = "192.31.196.1", "2620:4f:8000:2::1"
MACHINE, MACHINE_6 = "192.31.196.2", "2620:4f:8000:2::2"
BRIDGE_6 = "2620:4f:8000:3::/64"
PRIVATE, PRIVATE_6, LINK_LOCAL, RESOLVER = "10.1.2.3", "fd12::3", "169.254.77.77", "10.9.9.9"
NOT_PUBLIC = (PRIVATE, PRIVATE_6, LINK_LOCAL, RESOLVER, "172.30.0.3", "192.168.7.3", "100.64.7.3")
NAMES = {"www.example.test": PUBLIC, "ledger.example.test": PRIVATE, "near.example.test": LINK_LOCAL}
NAMES |= {"self.example.test": MACHINE}
AS_ORDINARY_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")
"""User 1000 with no capabilities, who can still read the checkout."""


class Namespace:
    def __init__(self, stack):
        self._stack = stack
        self.pid = self.start("unshare", "--net", "--mount", "sh", "-c", "ip link set lo up; echo; exec cat", enter=())
        self.enter = ("nsenter", f"--target={self.pid}", "--net", "--mount", "--wd=.")
        self.run("echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad")

    def start(self, *command, enter=None):
        """A process that prints a line once it is ready, and ends with its input."""
        process = subprocess.Popen([*(self.enter if enter is None else enter), *command], stdin=PIPE, stdout=PIPE)
        assert self._stack.enter_context(process).stdout.readline()
        return process.pid

    def run(self, *lines):
        return subprocess.check_output([*self.enter, "bash", "-ec", "\n".join(lines)], text=True)


def can_be_made():
    return not os.getuid() and shutil.which("ip") and Path("/proc/net/if_inet6").exists()


@contextmanager
def machine_on_the_internet(resolv_conf):
    """Its /etc/resolv.conf is that file. Both it and the world answer DNS, and greet on PORT, at all addresses."""
    with ExitStack() as stack:
        machine, world = Namespace(stack), Namespace(stack)
        machine.run(f"ip link add eth0 type veth peer name eth0 netns {world.pid}")
        for side, own, other in (
            (machine, (MACHINE, MACHINE_6), (ROUTER, ROUTER_6)),
            (world, (ROUTER, ROUTER_6), (MACHINE, MACHINE_6)),
        ):
            side.run(
                f"ip address add {own[0]}/24 dev eth0; ip address add {own[1]}/64 dev eth0; ip link set eth0 up",
                *(f"ip route add default via {each}" for each in other),
            )
        world.run(*(f"ip address add {each} dev lo" for each in (PUBLIC, PUBLIC_6, *NOT_PUBLIC)))
        machine.run(f"mount --bind {resolv_conf} /etc/resolv.conf")
        machine.start(sys.executable, __file__, "127.0.0.1")
        world.start(sys.executable, __file__, RESOLVER)
        yield machine


@contextmanager
def engine_on(machine, folder, runsc=None):
    """A Docker engine with IPv6 on its default bridge. Gives its DOCKER_HOST."""
    host = f"unix://{folder}/docker.sock"
    places = [f"--host={host}", f"--data-root={folder}/data", f"--exec-root={folder}/run", f"--pidfile={folder}/pid"]
    command = [*machine.enter, "dockerd", *places, "--iptables=false", "--ipv6", f"--fixed-cidr-v6={BRIDGE_6}"]
    if runsc:
        flags = [f"--{name}={value}" for name, value in (GVISOR_FLAGS | NETWORK_FLAGS).items()]
        (folder / "daemon.json").write_text(json.dumps({"runtimes": {"runsc": {"path": runsc, "runtimeArgs": flags}}}))
        command.append(f"--config-file={folder}/daemon.json")
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as engine:
        try:
            while "API listen on" not in (said := (folder / "log").read_text()):
                assert engine.poll() is None, said
                time.sleep(0.1)
            yield host
        finally:
            engine.terminate()


class Greeting(socketserver.StreamRequestHandler):
    def handle(self):
        self.rfile.readline()
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")


class Resolving(socketserver.BaseRequestHandler):
    def handle(self):
        query, listener = self.request
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        address = NAMES.get(".".join(labels)) if query[at + 1 : at + 3] == b"\0\1" else None
        head = query[:2] + b"\x81\x80\0\1\0" + bytes([bool(address)]) + bytes(4)
        answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address) if address else b""
        listener.sendto(head + query[12 : at + 5] + answer, self.client_address)


class OnEveryAddress(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    daemon_threads = True


if __name__ == "__main__":
    for server in (
        OnEveryAddress(("::", PORT), Greeting),
        socketserver.UnixStreamServer(f"\0{ABSTRACT_SOCKET}", Greeting),
        socketserver.UDPServer((sys.argv[1], 53), Resolving),
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print(flush=True)
    sys.stdin.read()
