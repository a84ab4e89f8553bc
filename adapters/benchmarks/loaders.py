"""The benchmarks that a sweep can name."""

from pathlib import Path

from adapters.benchmarks.base import Benchmark
from domain.errors import BadInput
from domain.plugins import load_class
from domain.records import Json

BENCHMARKS = {
    "deals": "adapters.benchmarks.deals.suite:Deals",
    "dissei": "adapters.benchmarks.dissei:Dissei",
    "finance-data": "adapters.benchmarks.finance_data:FinanceData",
    "fingovbench": "adapters.benchmarks.fingovbench.loader:FinGovBench",
    "ile": "adapters.benchmarks.ile.loader:InvestorsLastExam",
}


def load_benchmark(written: Json, folder: Path) -> Benchmark:
    """`folder` is what its paths are relative to."""
    settings = dict(written)
    if "benchmark" not in settings:
        raise BadInput(f"the key 'benchmark' is missing. Add one of: {', '.join(BENCHMARKS)}.")
    benchmark: Benchmark = load_class("benchmark", str(settings.pop("benchmark")), BENCHMARKS).model_validate(settings)
    paths = {key: (folder / value.expanduser()).absolute() for key, value in benchmark if isinstance(value, Path)}
    return benchmark.model_copy(update=paths)
