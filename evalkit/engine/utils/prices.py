"""Turn token counts into dollars."""

import functools
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from ...errors import EvalkitError

_PROVIDER_IDS = {"gemini": "google", "vertex": "google"}
_PROVIDER_IDS |= {name: name for name in ("openai", "anthropic", "azure", "openrouter", "groq")}
_USUAL_SEARCH_FEE = 0.01  # dollars, for a model whose own fee is not listed


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars per million tokens."""

    input: float
    cached_input: float
    output: float

    def cost(self, input_tokens: float, output_tokens: float, cached_tokens: float = 0) -> float:
        """Price one call. The input count includes the cached tokens, and the output count includes the reasoning."""
        fresh_tokens = input_tokens - cached_tokens
        return (fresh_tokens * self.input + cached_tokens * self.cached_input + output_tokens * self.output) / 1e6


@dataclass(slots=True)
class Usage:
    """The tokens of one call. `input` includes those read from or written to a prompt cache, `output` the reasoning."""

    model: str = ""
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    reasoning: int | None = None
    cache_written: int = 0
    stated_output: int | None = None  # as the host counted it: for some, without the reasoning
    tier: str | None = None
    cost: float | None = None  # the host's own figure
    searches: float = 0  # web searches that the provider ran, or as many as have the same fee


@dataclass(frozen=True, slots=True)
class _Listing:
    price: Price
    cache_write: float  # dollars per million tokens
    fee: float  # dollars for each request
    search_fee: float


def as_price(table: Mapping[str, float]) -> Price:
    """Read a user's `{"input": …, "output": …, "cached_input": …}`; cached input defaults to the full price."""
    try:
        rates = {name: float(rate) for name, rate in {"cached_input": table["input"], **table}.items()}
        if all(0 <= rate < math.inf for rate in rates.values()):
            return Price(**rates)
    except (KeyError, TypeError, ValueError):
        pass
    raise EvalkitError(
        f"Cannot read the price {table!r}. Give dollars per million tokens, "
        "as in {'input': 2, 'cached_input': 0.5, 'output': 8}."
    )


def listed_price(model: str, input_tokens: int = 1, url: str | None = None, tier: str | None = None) -> Price | None:
    """Look up the public price of `provider:name` or a bare name. Some models charge more for a long input."""
    listing = _listing(model, input_tokens, url, tier)
    return listing.price if listing else None


def listed_cost(usage: Usage, model: str = "", url: str | None = None) -> float | None:
    """Price a call by the host's own figure, or else from the public list, as `model` or as the model that it names."""
    if usage.cost is not None or usage.input is None or usage.output is None or not (model or usage.model):
        return usage.cost
    if not (listing := _listing(model or usage.model, usage.input, url, usage.tier)):
        return None
    for_writing = usage.cache_written * (listing.cache_write - listing.price.input) / 1e6
    fees = listing.fee + usage.searches * listing.search_fee
    return listing.price.cost(usage.input, usage.output, usage.cached or 0) + for_writing + fees


def search_fee(model: str) -> float:
    listing = _listing(model, 1, None, None)
    return listing.search_fee if listing else _USUAL_SEARCH_FEE


def _listing(model: str, input_tokens: int, url: str | None, tier: str | None) -> _Listing | None:
    # Price steps start at multiples of 1,000 tokens, and off-peak rates on the half hour.
    size = max(1, math.ceil(input_tokens / 1000)) * 1000
    return _look_up(model, size, url, tier or None, int(time.time() // 1800))


@functools.lru_cache(maxsize=4096)
def _look_up(model: str, size: int, url: str | None, tier: str | None, half_hour: int) -> _Listing | None:
    provider, _, name = model.partition(":")
    if provider == "ollama":
        return _Listing(Price(0, 0, 0), 0, 0, 0)
    if "," in model:  # a run that used several models, whose tokens cannot be told apart
        return None
    from genai_prices import Usage as Counts
    from genai_prices import calc_price

    name = (name if provider in _PROVIDER_IDS else model).removeprefix("models/")  # Gemini takes both spellings
    hosts: list[dict[str, str]] = [{"provider_api_url": url}] if url else []
    hosts.append({"provider_id": _PROVIDER_IDS[provider]} if provider in _PROVIDER_IDS else {})
    context = {"service_tier": tier} if tier else None
    for host in hosts:
        quote = functools.partial(calc_price, model_ref=name, price_context=context, **host)
        try:
            fresh = quote(Counts(input_tokens=size, output_tokens=size))
            cached = quote(Counts(input_tokens=size, cache_read_tokens=size))
            written = quote(Counts(input_tokens=size, cache_write_tokens=size))
        except LookupError:
            continue
        amounts = (fresh.input_price, cached.input_price, fresh.output_price, written.input_price)
        *rates, write_rate = (float(amount * 1_000_000 / size) for amount in amounts)
        fee = quote(Counts()).total_price
        for_a_search = quote(Counts(web_searches=1)).total_price - fee
        return _Listing(Price(*rates), write_rate, float(fee), float(for_a_search) or _USUAL_SEARCH_FEE)
    return None
