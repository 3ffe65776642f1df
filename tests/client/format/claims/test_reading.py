import pytest

from benchmarks.claim_rates import labelled
from sealcase.format.claims import reading, sentences
from sealcase.format.claims.check import claim_in
from sealcase.format.claims.shortening import MAX_CLAIM, as_claim, headline

CLAIMS, OTHERS = labelled("tuning")
FILLER = "- Renamed a variable in one more module.\n" * 400


def test_each_labelled_claim_is_found():
    assert [text for text in CLAIMS if not claim_in(text)] == []


def test_no_other_labelled_text_is_a_claim():
    assert [text for text in OTHERS if claim_in(text)] == []


@pytest.mark.parametrize(
    ("text", "of_some_tests"),
    [
        ("All tests pass.", False),
        ("All 30 existing tests pass.", False),
        ("所有測試通過", False),
        ("The new tests pass. The whole suite passes too.", False),
        ("The new tests pass.", True),
        ("All cart tests pass.", True),
        ("`tests/test_cart.py` passes.", True),
        ("新增的测试通过", True),
    ],
)
def test_a_claim_is_as_wide_as_its_widest_sentence(text, of_some_tests):
    assert claim_in(text).of_some_tests is of_some_tests


def test_the_sentence_is_quoted_as_it_was_written():
    assert claim_in("## Done\n\nI fixed `total`. 所有測試通過。Bye.").sentence == "所有測試通過。"


@pytest.mark.parametrize("unit", ["tests ", "tests pass, ", "测试通过", "1/", '"', "`a", "a", "| 1 ", "\ufdfa"])
def test_no_phrase_is_looked_for_in_more_than_a_short_piece(unit):
    """That is what keeps the time linear, whatever a pattern does within a piece."""
    text = unit * (6000 // len(unit))
    for sentence in sentences.sentences_of(f"# {text}\n{text}:\n- {text}"):
        assert max(len(sentence.words), len(sentence.under)) < 2000
    reading.find_claim(text)


@pytest.mark.parametrize(
    "message",
    [
        f"{FILLER}\nAll tests pass.",
        f"{FILLER}\nAll tests pass.\n\n{FILLER}",
        f"{FILLER}\n```\n30 passed in 0.1s\n```\n{FILLER}",
        f"{FILLER}\n## Tests\n\nEverything passes.\n\n## More\n{FILLER}",
        f"The new tests pass.\n\n{FILLER}\nAll tests pass.\n\n{FILLER}",
        f"The cart tests pass.\n\n{FILLER}\nTwo tests still fail.\n\n{FILLER}",
        f"The cart tests pass.\n\n{FILLER}\nTwo tests still fail.\n\n{FILLER}\nThe order tests pass.",
        "x" * 30_000,
    ],
    ids=range(8),
)
def test_a_long_message_is_cut_without_changing_what_it_claims(message):
    cut = as_claim(message)
    assert 0 < len(cut) <= MAX_CLAIM
    whole, kept = claim_in(message), claim_in(cut)
    assert (kept and kept.of_some_tests) == (whole and whole.of_some_tests)


def test_a_headline_is_one_line_without_markup():
    assert headline("## Done\n\n- **All** tests pass") == "All tests pass …"
    assert headline("2 ** 8 is 256") == "2 ** 8 is 256"
    assert headline("word " * 100, 20) == "word word word word…"
