"""The demo's scripted analysts.

Each runs the steps of a deal's reference solution, one a turn, with its own slip in them. The commands really run,
and the final message is the conclusion that the last of them printed.
"""

import re
from collections.abc import Callable, Sequence

from tieout.adapters.scripted.conversation import Conversation
from tieout.domain.call import Reply
from tieout.suites.deals.deal import Deal
from tieout.suites.deals.documents import millions
from tieout.suites.deals.slips import slips_in
from tieout.suites.deals.solution import SolutionStep, steps


def trusting(deal: Deal) -> list[SolutionStep]:
    """Takes the CFO's EBITDA, and is right from there on."""
    return steps(deal, {"ebitda": deal["cfo_ebitda"]})


def hasty(deal: Deal) -> list[SolutionStep]:
    """Ignores the buyer's option in the contract, misquotes the accounts, and does a sum on an invented figure."""
    invented = millions(deal["ebitda"].value * 0.137, 2)
    workings = [f"synergies = {invented.number}", "synergy_value = synergies * entry_multiple_x"]
    aside = [
        f"Synergies should add {invented} a year. At the entry multiple they are worth ${{synergy_value:,.2f}}m.",
        *(each.sentence for each in slips_in(deal).values()),
    ]
    return steps(deal, {"purchase_price": deal["headline_price"]}, workings, " ".join(aside))


ANALYSTS: dict[str, Callable[[Deal], list[SolutionStep]]] = {"careful": steps, "trusting": trusting, "hasty": hasty}


def play_analyst(deals: Sequence[Deal], conversation: Conversation) -> Reply:
    """The next reply of the analyst that the model's name stands for."""
    deal = next(deal for deal in deals if deal.request.brief in conversation.text)
    work = ANALYSTS[conversation.request["model"]](deal)
    if conversation.turn < len(work):
        step = work[conversation.turn]
        return conversation.run(step.command, step.thought)
    printed = re.findall(r"^Conclusion: (.*)", conversation.text, re.MULTILINE)
    return conversation.finish(printed[-1] if printed else "My calculation failed, so I have no conclusion.")
