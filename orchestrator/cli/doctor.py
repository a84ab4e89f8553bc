"""The command that tests a machine, a cluster and a sweep's models."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tieout.orchestrator.cli.common import Format, print_json
from tieout.orchestrator.cli.sweep_flags import SweepFlags, with_sweep_flags
from tieout.orchestrator.console.text import inert
from tieout.orchestrator.doctor.findings import Finding, as_lines, found, has_failed

if TYPE_CHECKING:
    from tieout.orchestrator.planning.config import Sweep

HERE = "This machine"


@with_sweep_flags
def doctor(
    flags: SweepFlags,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster to test: HOST:PORT, or auto.")] = None,
    format: Format = "table",
) -> None:
    """Test this machine, a cluster or a sweep's models. Each failure comes with its remedy.

    Given a sweep, it also tries each of its agents and judges, for a few cents.
    """

    _say_nothing_twice()
    loaded = None if flags == SweepFlags(sandbox=flags.sandbox) else flags.load()
    findings = list(_examine(loaded, ray, loaded.written.sandbox if loaded else flags.sandbox or "auto"))
    if format == "json":
        print_json([each._asdict() for each in findings])
    else:
        print(inert("\n".join(as_lines(findings))))
    raise Exit(1 if has_failed(findings) else 0)


def _say_nothing_twice() -> None:
    """The doctor makes several plans, and each would name its sandbox and give its warnings."""
    import structlog

    said: list[str] = []

    def once(_: object, level: str, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
        if any(earlier.startswith(event["event"]) for earlier in said):
            raise structlog.DropEvent
        said.append(event["event"])
        return event

    structlog.configure(processors=[once, *structlog.get_config()["processors"]])


def _examine(sweep: "Sweep | None", cluster: str | None, sandbox: str) -> Iterator[Finding]:
    from tieout.orchestrator.doctor.cluster import CLUSTER, examine_cluster, own_ray
    from tieout.orchestrator.doctor.episodes import examine_sweep
    from tieout.orchestrator.doctor.machine import examine_machine, examine_store

    yield from examine_machine(HERE, sandbox)
    yield examine_store(HERE)
    findings = list(examine_cluster(cluster, sandbox)) if cluster else []
    yield from findings
    if sweep and has_failed(each for each in findings if each.subject == CLUSTER):
        yield Finding("The sweep", "episodes", "warning", "none was run. Mend the cluster first.")
    elif sweep:
        yield from examine_sweep(sweep, cluster)
    elif not cluster:
        yield found(HERE, "ray", own_ray)


COMMANDS = (doctor,)
