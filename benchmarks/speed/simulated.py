"""Runs sweep.yaml with no sandbox and no model. The driver, Ray, scheduler, budget, store and graders are real.

python -m benchmarks.speed.simulated CALLS [--placed]

No attempt gets past its first call until all are under way. Each makes that many calls, of 1 kB more each time. With
--placed, Ray places each attempt as it does on a cluster, here on one node that is said to have room for all.
"""

import asyncio
import os
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tieout.orchestrator.cluster.ray_start import ACTORS, ALWAYS, EMBEDDED, embedded_ray

if __name__ == "__main__":
    # Ray reads its settings as it loads.
    os.environ |= ALWAYS | ACTORS | EMBEDDED | {"CALLS": sys.argv[1], "GO": str(Path("go").absolute())}

import ray

from tieout.adapters.gateway.rate_limiter import Sent
from tieout.domain.attempt import Attempt, TryResult
from tieout.domain.call import Call, CallStatus
from tieout.domain.outcome import Outcome
from tieout.domain.run import RunStatus
from tieout.domain.trajectory import Thread
from tieout.domain.usage import Usage
from tieout.orchestrator.cluster import actors, placement
from tieout.orchestrator.cluster.worker import ContextActor
from tieout.orchestrator.execution.storing import StoredCalls
from tieout.orchestrator.execution.tries import TryEnd
from tieout.orchestrator.running import run
from tieout.orchestrator.running.progress import Progress
from tieout.orchestrator.scheduling.budget import Payer
from tieout.orchestrator.scheduling.leaseholder import Leaseholder
from tieout.orchestrator.store.requests import Owner

ANSWERED = {"status": CallStatus.ANSWERED, "usage": Usage(input=1000, output=10), "cost_usd": 0.003, "seconds": 0}


class Worker(ContextActor):
    """Does all that a gateway asks of the coordinator, and nothing else."""

    _going: asyncio.Task[None] | None = None

    async def run(self, attempt: Attempt, try_id: str) -> TryEnd:
        coordinator, model = self._coordinator, attempt.agent.model
        if not self._going:
            self._leaseholder = Leaseholder(coordinator)
            self._going = asyncio.create_task(self._until_all_have_begun())
        limiter = await self._leaseholder.limiter(model, Payer(attempt.id, is_judge=False))
        calls, messages = StoredCalls(coordinator, Owner(try_id=try_id)), []
        for _ in range(int(os.environ["CALLS"])):
            messages.append({"role": "user", "content": os.urandom(500).hex()})
            call = Call(id=uuid.uuid4().hex, model=model.id, api="chat", thread=Thread(), started=datetime.now(UTC))
            assert not await limiter.enter(call.id, 0)
            await calls.begin(call, {"messages": list(messages)})
            await self._going
            await calls.end(call := call.model_copy(update=ANSWERED), {"id": call.id})
            await limiter.leave(call.id, Sent(call))
        await coordinator.end_try(try_id, TryResult(outcome=Outcome.COMPLETED, final_message="All were answered."))
        await self._leaseholder.flush(attempt.id)
        return TryEnd(Outcome.COMPLETED)

    async def _until_all_have_begun(self) -> None:
        while not await asyncio.to_thread(os.path.exists, os.environ["GO"]):
            await asyncio.sleep(0.2)


def show(_: Progress, status: RunStatus) -> None:
    if status.running == status.total:
        Path(os.environ["GO"]).touch()


if __name__ == "__main__":
    from benchmarks.speed.simulated import Worker as Importable
    from tieout.orchestrator.cli.main import main

    actors.Worker, Progress.show, is_placed = Importable, show, "--placed" in sys.argv
    sys.argv[1:] = ["run", "sweep.yaml", *["--ray", "auto"] * is_placed]
    if is_placed:
        init = ray.init
        ray.init = lambda **settings: init(**settings | {"num_cpus": 1, "_memory": 2**44})
        run.joined_ray, placement.USUAL_CPUS = lambda _, folder: embedded_ray(folder), 0.0001
    main()
