import os

# Its threads spin while they wait, which makes a test many times slower on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import re
import shutil
import subprocess
import tarfile
from contextlib import ExitStack

import docker
import pytest
from hypothesis import settings

from tests.engines import REMOTE_SOCKET, forget_the_engine, forwarded, remote_engine
from tests.lab import Lab, need
from tests.provider import Provider
from tests.servers import postgres_programs, postgres_server
from tieout.orchestrator.console.logs import configure_logs

FURTHER_SANDBOXES = ("gvisor", "remote")
SLOW_FIXTURES = {"lab", "engine", "provider", "serve"}
# Most of their tests read a binary file, which starts a sandbox, or else build a wheel or a server.
SLOW_FILES = re.compile(r"test_(calculation|documents|doubles|headings|outlook|pdf|wheel|workbooks|writer_formats)")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--everywhere", action="store_true", help="run every test of sandboxes on gVisor and remotely too")


def pytest_collection_modifyitems(config, items):
    """Marks as slow whatever starts a sandbox, a server or another program. `scripts/test --quick` leaves those out."""
    for item in items:
        if SLOW_FILES.fullmatch(item.path.stem) or not SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    if not config.getoption("--everywhere"):
        items[:] = [item for item in items if item.get_closest_marker("everywhere") or not _is_further(item)]


def _is_further(item):
    return hasattr(item, "callspec") and item.callspec.params.get("sandbox") in FURTHER_SANDBOXES


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """No test may spend the money of whoever runs it."""
    for name in os.environ:
        if re.search(r"API_KEY|BASE_URL|API_BASE|AUTH_TOKEN|^TIEOUT_(STORE|DATABASE|BLOBS)", name):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def postgres():
    need(postgres_programs(), "PostgreSQL is not installed")
    with postgres_server() as server:
        yield server


@pytest.fixture
def provider():
    model = Provider()
    with model.served() as model.url:
        yield model


@pytest.fixture
def serve(monkeypatch):
    """Starts a provider's double by its name, with the variables that its user would export."""

    def start(name):
        double = stack.enter_context(DOUBLES[name]().served())
        for variable, value in double.env.items():
            monkeypatch.setenv(variable, value)
        return double

    # Only now, since the providers' SDKs take seconds to import.
    from tests.doubles import DOUBLES

    with ExitStack() as stack:
        yield start


@pytest.fixture
def lab(tmp_path, monkeypatch, provider):
    configure_logs()
    monkeypatch.setenv("PROVIDER_KEY", provider.key)
    return Lab(tmp_path, provider)


@pytest.fixture(scope="session")
def engine():
    try:
        return docker.from_env()
    except docker.errors.DockerException:
        need(False, "no Docker engine answers")


@pytest.fixture(scope="session")
def remote_host(engine):
    """The DOCKER_HOST, over TCP, of the second engine that `.ci/docker` starts. It has none of our files."""
    need(REMOTE_SOCKET.is_socket(), "there is no remote engine. Start one with .ci/docker")
    with forwarded(REMOTE_SOCKET) as port:
        yield f"tcp://127.0.0.1:{port}"


@pytest.fixture(params=["docker", "bubblewrap", *FURTHER_SANDBOXES])
def sandbox(request, lab, monkeypatch):
    """Runs the test on each kind of sandbox. On gVisor and a remote engine only if it is marked `everywhere`."""
    kind = request.param
    lab.sandbox = "bubblewrap" if kind == "bubblewrap" else "docker"
    if kind != "bubblewrap":
        engine = request.getfixturevalue("engine")
    if kind == "gvisor":
        need("runsc" in engine.info()["Runtimes"], "the engine has no gVisor. Start one with .ci/docker")
        lab.runtime = "runsc"
    if kind == "remote":
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("remote_host"))
        request.addfinalizer(forget_the_engine)
        forget_the_engine()
    return kind


@pytest.fixture(scope="session")
def busybox_archive(tmp_path_factory):
    need(shutil.which("busybox"), "busybox is not installed")
    root = tmp_path_factory.mktemp("busybox")
    (root / "bin").mkdir()
    shutil.copy(shutil.which("busybox"), root / "bin")
    for applet in set(subprocess.check_output(["busybox", "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    with tarfile.open(root / "image.tar", "w") as archive:
        archive.add(root / "bin", "bin")
    return root / "image.tar"


@pytest.fixture(scope="session")
def busybox(engine, busybox_archive):
    """An image with busybox and nothing else: no bash, no C library, no /tmp, no accounts."""
    for each in filter(None, [engine, remote_engine()]):
        each.api.import_image(str(busybox_archive), repository="tieout-test-busybox")
    return "tieout-test-busybox"
