"""`sealcase pull`"""

import argparse

from sealcase.cli.terminal import Progress, counted, say, show, show_json
from sealcase.holdings import Holdings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seal", metavar="SEAL")


def main(arguments: argparse.Namespace) -> int:
    with Holdings(progress=Progress()) as holdings:
        seal, absent = holdings.pull(arguments.seal)
    if absent:
        say(
            f"the server lacks {counted(len(absent), 'file')} of this seal. Push it again from a machine that has them."
        )
    if arguments.json:
        show_json({"id": seal.id, "missing": absent})
    else:
        show(seal.id)
    return 1 if absent else 0
