"""Adds up tokens and their cost. Prices are the list prices that the genai-prices package carries, offline."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

# Some models charge more for each token of a long request. No such tier begins below this.
_SHORT_REQUEST = 30_000
_MODELS_SHOWN = 20


@dataclass(frozen=True)
class Spending:
    """Holds the tokens of one model call, or with `is_sum` of several. A figure that is not known is None."""

    model: str
    at: datetime
    input_tokens: int | None
    """All that was sent, whether it was cached or not."""
    output_tokens: int | None
    cached_tokens: int | None = None
    cache_written_tokens: int | None = None
    reported_usd: float | None = None
    is_sum: bool = False


@dataclass
class Total:
    """Holds the sums of a story. `usd` is None if nothing in it has a price."""

    models: list[str]
    unpriced: list[str]
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    has_tokens: bool = False
    lacks_tokens: bool = False
    usd: Decimal | None = None
    is_estimate: bool = False
    """Some of `usd` comes from list prices, and not from the agent."""


def total_of(spendings: Iterable[Spending]) -> Total:
    total = Total([], [])
    for spending in spendings:
        _add_name(total.models, spending.model)
        total.input_tokens += spending.input_tokens or 0
        total.output_tokens += spending.output_tokens or 0
        total.cached_tokens += spending.cached_tokens or 0
        is_counted = spending.input_tokens is not None and spending.output_tokens is not None
        total.has_tokens |= is_counted
        total.lacks_tokens |= not is_counted
        price = None
        # An agent reports 0 for a model whose price it doesn't know.
        if spending.reported_usd:
            price = Decimal(str(spending.reported_usd))
        elif is_counted:
            price = _list_price(spending)
            total.is_estimate |= price is not None
        if price is None:
            _add_name(total.unpriced, spending.model)
        else:
            total.usd = (total.usd or 0) + price
    return total


def _add_name(names: list[str], model: str) -> None:
    name = model or "an unnamed model"
    if name not in names and len(names) < _MODELS_SHOWN:
        names.append(name)


def _list_price(spending: Spending) -> Decimal | None:
    # It takes about a second to import, and most pages never need it.
    from genai_prices import Usage, calc_price

    sent = spending.input_tokens or 0
    # A sum doesn't say how long its requests were, so it is priced as many short ones.
    requests = sent // _SHORT_REQUEST + 1 if spending.is_sum else 1
    provider, _, model = spending.model.rpartition("/")
    # A ValueError stands for figures that don't add up, such as more cached tokens than were sent.
    with suppress(LookupError, ValueError):
        usage = Usage(
            input_tokens=sent // requests,
            output_tokens=(spending.output_tokens or 0) // requests,
            cache_read_tokens=(spending.cached_tokens or 0) // requests,
            cache_write_tokens=(spending.cache_written_tokens or 0) // requests,
        )
        priced = calc_price(usage, model, provider_id=provider or None, genai_request_timestamp=spending.at)
        return priced.total_price * requests
    return None
