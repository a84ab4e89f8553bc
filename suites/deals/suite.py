"""The benchmark `deals`."""

import random
from itertools import product
from pathlib import Path

import yaml
from pydantic import Field

from tieout import Benchmark
from tieout.suites.deals.accounts import add_accounts
from tieout.suites.deals.deal import Deal
from tieout.suites.deals.diligence import add_diligence
from tieout.suites.deals.documents import DealDocument
from tieout.suites.deals.formats import file_of
from tieout.suites.deals.modelling import add_modelling
from tieout.suites.deals.rubric import criteria, instruction
from tieout.suites.deals.sale import add_sale
from tieout.suites.deals.solution import reference_solution
from tieout.suites.deals.underwriting import add_underwriting
from tieout.suites.deals.valuation import add_valuation

FAMILIES = {
    "valuation": (add_valuation, (7.5, 10.5)),
    "diligence": (add_diligence, (7.5, 10.5)),
    "underwriting": (add_underwriting, (7.5, 10.5)),
    "modelling": (add_modelling, (6.8, 8.8)),
}
"""Each with the range of its price over EBITDA, set so that its question is answered yes about as often as no."""
TREES = ("Alder", "Aspen", "Birch", "Cedar", "Hazel", "Juniper", "Larch", "Linden", "Maple", "Rowan", "Sorrel", "Yew")
SUFFIXES = ("brook", "crest", "field", "gate", "haven", "moor", "ridge", "stead", "vale", "wick")
TRADES = ("Packaging", "Coatings", "Fasteners", "Filtration", "Foods", "Instruments", "Plastics", "Pumps", "Textiles")
COMPANIES = [f"{tree}{suffix} {trade}" for tree, suffix, trade in product(TREES, SUFFIXES, TRADES)]


class Deals(Benchmark):
    count: int = Field(default=21, ge=1, le=1000)
    seed: int = 0
    judged: bool = True
    """Whether to include the criteria that need a judge."""

    def deals(self) -> list[Deal]:
        """Generates the deals. A larger count adds deals, and changes none."""
        companies = random.Random(f"companies {self.seed}").sample(COMPANIES, len(COMPANIES))
        return [self._deal(number, company) for number, company in enumerate(companies[: self.count])]

    def write_tasks(self, folder: Path) -> None:
        for deal in self.deals():
            rubric = {"criteria": [each for each in criteria(deal) if self.judged or "check" in each]}
            texts = {
                "instruction.md": instruction(deal),
                "rubric.yaml": yaml.dump(rubric, Dumper=yaml.CSafeDumper, sort_keys=False, width=1000),
                "task.toml": f'[metadata]\nfamily = "{deal.name.partition("-")[0]}"\nsynthetic = true\n',
                "solution/solve.sh": reference_solution(deal),
            }
            files = {path: text.encode() for path, text in texts.items()}
            files |= {f"dataroom/{document.path}": file_of(document) for document in deal.documents}
            for path, content in files.items():
                target = folder / deal.name / path
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)

    def _deal(self, number: int, company: str) -> Deal:
        family = list(FAMILIES)[number % len(FAMILIES)]
        name = f"{family}-{company.lower().replace(' ', '-')}"
        deal = Deal(name, company, random.Random(f"deal {self.seed} {number}"))
        add_family, multiples = FAMILIES[family]
        add_accounts(deal)
        add_sale(deal, deal.draw(*multiples))
        deal.request = add_family(deal)
        names = deal.table("Figures", ["Name", "Meaning"], *([key, line.label] for key, line in deal.lines.items()))
        deal.add(DealDocument("house-method.docx", "House method", [*deal.method, names]))
        return deal
