"""Measures how often the reader of claims errs on the labelled texts in `claims/`.

python -m benchmarks.claim_rates [--errors] [tuning|held_out]
"""

import argparse
import tomllib
from pathlib import Path

from sealcase.format.claims.reading import find_claim

FOLDER = Path(__file__).with_name("claims")


def labelled(name: str) -> tuple[list[str], list[str]]:
    """Returns the texts of a set that claim that tests pass, and those that don't."""
    texts = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    return texts["claims"], texts["others"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["tuning", "held_out"])
    parser.add_argument("--errors", action="store_true", help="print each text that was misread")
    arguments = parser.parse_args()
    for name in arguments.sets:
        claims, others = labelled(name)
        missed = [text for text in claims if not find_claim(text)]
        invented = [text for text in others if find_claim(text)]
        for what, errors, texts in (("claims missed", missed, claims), ("others taken for claims", invented, others)):
            print(f"{name}: {len(errors)} of {len(texts)} {what} ({len(errors) / len(texts):.1%})")
            if arguments.errors:
                print("".join(f"    {text!r}\n" for text in errors), end="")


if __name__ == "__main__":
    main()
