"""The two ways to the hub."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from orchestrator.logs import appending_to, configure_logs
from orchestrator.sweep.channel import Channel, Remote
from orchestrator.sweep.ray_calls import result

if TYPE_CHECKING:
    from orchestrator.sweep.hub import Hub


class NearHub(NamedTuple):
    """From the driver's machine."""

    socket: Path
    log: Path

    def connect(self) -> "Hub":
        configure_logs(self.log)
        return cast("Hub", Remote(Channel(self.socket)))


class Relay:
    """On the driver's machine, so that the others need no port but Ray's."""

    def __init__(self, near: NearHub) -> None:
        self._channel = Channel(near.socket)
        self._log = appending_to(near.log)

    async def call(self, method: str, *arguments: object) -> Any:
        return await self._channel(method, *arguments)

    async def log(self, line: str) -> None:
        self._log(line)


class FarHub(NamedTuple):
    """From another machine."""

    relay: Any

    def connect(self) -> "Hub":
        configure_logs(self.relay.log.remote)
        return cast("Hub", Remote(lambda *call: result(self.relay.call.remote(*call))))
