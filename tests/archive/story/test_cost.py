from datetime import UTC, datetime

import pytest

from archive.story.cost import Spending, total_of

AT = datetime(2026, 1, 5, tzinfo=UTC)
# For a million tokens: $3 in, $0.30 from the cache, $3.75 into it, and $15 out. A request of over 200,000 costs more.
SONNET = "claude-sonnet-4-5-20250929"


@pytest.mark.parametrize(
    ("spending", "usd"),
    [
        (Spending(SONNET, AT, 100_000, 1000), 0.315),
        (Spending(f"anthropic/{SONNET}", AT, 100_000, 1000), 0.315),
        (Spending(SONNET, AT, 100_000, 0, cached_tokens=50_000, cache_written_tokens=40_000), 0.195),
        (Spending(SONNET, AT, 1_000_000, 0), 6),
        (Spending(SONNET, AT, 10_000_000, 100_000, is_sum=True), 31.5),
        (Spending(SONNET, AT, 100_000, 1000, reported_usd=2.5), 2.5),
    ],
)
def test_prices(spending, usd):
    assert float(total_of([spending]).usd) == pytest.approx(usd, rel=0.001)


@pytest.mark.parametrize(
    "spending",
    [
        Spending("scripted", AT, 10, 10, reported_usd=0),
        Spending(f"my-gateway/{SONNET}", AT, 10, 10),
        Spending("", AT, 10, 10),
        Spending(SONNET, AT, None, None),
        Spending(SONNET, AT, 10, 10, cached_tokens=11),
    ],
)
def test_no_price_is_guessed(spending):
    total = total_of([spending])
    assert total.usd is None
    assert len(total.unpriced) == 1
