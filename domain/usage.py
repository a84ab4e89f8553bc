"""Tokens and what they cost."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from tieout.domain.records import Record

BATCH_SHARE = 0.5
"""What Anthropic and OpenAI bill for a call in a batch, of each of their usual rates."""


class Usage(Record):
    """The tokens of a call. Each is in exactly one of these fields, whatever way its provider counts."""

    input: NonNegativeInt = 0
    cache_read: NonNegativeInt = 0
    cache_write: NonNegativeInt = 0
    cache_write_1h: NonNegativeInt = 0
    output: NonNegativeInt = 0
    reasoning: NonNegativeInt = 0
    searches: NonNegativeInt = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    @property
    def completion(self) -> int:
        return self.output + self.reasoning


class Rates(Record):
    """USD per million tokens. A rate that is left out is unknown."""

    input: NonNegativeFloat
    """Input that was neither read from the cache nor written to it."""
    output: NonNegativeFloat
    """Output, including reasoning."""
    cache_read: NonNegativeFloat | None = None
    """Input that was read from the cache."""
    cache_write: NonNegativeFloat | None = None
    """Input that was written to the cache for five minutes."""
    cache_write_1h: NonNegativeFloat | None = None
    """Input that was written to the cache for an hour."""


class Price(Rates):
    search: NonNegativeFloat | None = None
    """USD for one search by the provider."""
    above: dict[PositiveInt, Rates] = {}
    """Other rates for a whole call whose prompt is longer than the key, as in `{200000: {input: 6, output: 22.5}}`."""

    def cost(self, usage: Usage) -> float | None:
        """USD, or None where the call used something that has no rate."""
        if self.lacks(usage):
            return None
        return sum(count * (rate or 0) for count, rate in self._charges(usage).values()) / 1_000_000

    def lacks(self, usage: Usage) -> list[str]:
        """The rates that this usage needs, and that are unknown."""
        return [name for name, (count, rate) in self._charges(usage).items() if count and rate is None]

    def _charges(self, usage: Usage) -> dict[str, tuple[int, float | None]]:
        passed = [threshold for threshold in self.above if usage.prompt > threshold]
        rates = self.above[max(passed)] if passed else self
        return {
            "input": (usage.input, rates.input),
            "cache_read": (usage.cache_read, rates.cache_read),
            "cache_write": (usage.cache_write, rates.cache_write),
            "cache_write_1h": (usage.cache_write_1h, rates.cache_write_1h),
            "output": (usage.completion, rates.output),
            "search": (usage.searches * 1_000_000, self.search),
        }
