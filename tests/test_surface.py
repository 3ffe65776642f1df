from tests.surface import PINNED, REFERENCE, reference, surface


def test_everything_released_is_still_there():
    assert set(PINNED.read_text().splitlines()) - surface() == set()


def test_everything_public_is_pinned_and_described():
    assert surface() - set(PINNED.read_text().splitlines()) == set(), "run: python -m tests.surface"
    assert REFERENCE.read_text() == reference(), "run: python -m tests.surface"
