"""`sealcase key` prints this machine's public key."""

import argparse

from sealcase.cli.terminal import show, show_json
from sealcase.repository import SealRepository


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The key pair is made on first use. Its private half never leaves the local store."


def main(arguments: argparse.Namespace) -> int:
    with SealRepository() as repository:
        key = repository.store.signing_key().public
    if arguments.json:
        show_json({"keyid": key.keyid, "pem": key.pem})
    else:
        show(key.pem.rstrip())
    return 0
