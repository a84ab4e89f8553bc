"""Builds an image with BuildKit, as Harbor does, or with Docker's classic builder where no client has BuildKit."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import structlog
from docker.errors import BuildError, DockerException, ImageNotFound

from tieout.domain.compose import BuildOptions
from tieout.domain.errors import BadInput
from tieout.sandboxes.docker_engine import client, engine_socket, explanation

NO_BUILDKIT = re.compile(
    r"buildx component is missing|client version \S+ is too new|buildkit not supported", re.IGNORECASE
)

log = structlog.get_logger()


def build(context: Path, tag: str, options: BuildOptions | None = None) -> str:
    """The image's id. Raises BadInput for a Dockerfile that does not build."""
    with suppress(ImageNotFound):
        return str(client().images.get(tag).id)
    log.info(f"Building the image {tag} from {context}", show=True)
    options = options or BuildOptions()
    if not any(_with_buildkit(program, context, tag, options) for program in _clients()):
        _with_the_classic_builder(context, tag, options)
    return str(client().images.get(tag).id)


def _clients() -> list[str]:
    """All on the PATH, since an older one has BuildKit built in, and a newer one needs a plug-in."""
    return list(filter(None, (shutil.which("docker", path=folder) for folder in os.get_exec_path())))


def _with_buildkit(program: str, context: Path, tag: str, options: BuildOptions) -> bool:
    """False where this client has none. The SDK cannot hold the session that BuildKit needs."""
    command = [program, "build", "--progress=plain", f"--tag={tag}", f"--file={context.resolve() / options.dockerfile}"]
    command += [f"--build-arg={name}={value}" for name, value in options.args.items()]
    command += [f"--target={options.target}"] if options.target else []
    # The image must land on the engine that runs it, whichever context or builder the client would choose.
    env = {name: value for name, value in os.environ.items() if name not in ("DOCKER_CONTEXT", "BUILDX_BUILDER")}
    if path := engine_socket():
        env["DOCKER_HOST"] = f"unix://{path}"
    built = subprocess.run(
        [*command, str(context.resolve())],
        env=env | {"DOCKER_BUILDKIT": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if built.returncode and not NO_BUILDKIT.search(built.stderr[:500]):
        raise BadInput(f"{context / options.dockerfile} does not build:\n{built.stderr[-1200:].strip()}")
    return not built.returncode


def _with_the_classic_builder(context: Path, tag: str, options: BuildOptions) -> None:
    try:
        client().images.build(
            path=str(context.resolve()),
            dockerfile=options.dockerfile,
            buildargs=dict(options.args),
            target=options.target,
            tag=tag,
            rm=True,
            forcerm=True,
        )
    except DockerException as error:
        lines = error.build_log if isinstance(error, BuildError) else ()
        output = "".join(line.get("stream", "") for line in lines if isinstance(line, dict))
        raise BadInput(
            f"{context / options.dockerfile} does not build: {explanation(error)}\n{output[-800:]}".strip()
            + "\nIf it needs BuildKit, install Docker's client with its buildx plug-in."
        ) from None
