"""`sealcase import`"""

import argparse
from pathlib import Path

from sealcase.cli.terminal import Progress, counted, say, show, show_json
from sealcase.errors import BlobError, FormatError, UsageError
from sealcase.holdings import Holdings
from sealcase.store.bundle import Bundle
from sealcase.store.references import referenced, unreadable
from sealcase.store.writer import BlobWriter


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Prints the seal's id. Exits 1, and adds no seal, if the bundle is damaged."
    parser.add_argument("file", metavar="FILE", type=Path)


def main(arguments: argparse.Namespace) -> int:
    if not arguments.file.is_file():
        raise UsageError(f"there is no file {arguments.file}.")
    try:
        with Holdings(progress=Progress()) as holdings, Bundle(arguments.file) as bundle:
            seal, store = bundle.seal, holdings.store
            # Reading what is here already drops any damaged copy, which the bundle then replaces.
            unreadable(seal, store, holdings.progress)
            with BlobWriter(store) as writer:
                for number, digest in enumerate(digests := bundle.digests):
                    holdings.progress(f"Importing: {number:,} of {len(digests):,} files")
                    writer.put_stream(bundle.stream(digest), expected=digest)
                writer.commit()
            holdings.catalog.add(seal)
            absent = store.missing(referenced(seal, store))
    except (FormatError, BlobError) as error:
        say(f"{arguments.file} was not imported: {error}")
        return 1
    if absent:
        say(f"the bundle lacks {counted(len(absent), 'file')} of its seal.")
    show_json({"id": seal.id, "missing": absent}) if arguments.json else show(seal.id)
    return 0
