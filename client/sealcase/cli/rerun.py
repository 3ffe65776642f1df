"""`sealcase rerun`"""

import argparse

import msgspec

from sealcase.cli.reports import show_report
from sealcase.cli.terminal import Progress, show_json
from sealcase.errors import UsageError
from sealcase.format.report import EXIT_CODES, Report
from sealcase.holdings import Holdings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if reproduced, 1 if changed, 3 if failed, 4 if blocked, and 125 on an error of ours."
    parser.add_argument("seal", metavar="SEAL")
    parser.add_argument("--remote", action="store_true", help="have the server rerun it, and wait")
    parser.add_argument("--wait", metavar="SECONDS", type=float, default=3 * 3600, help="with --remote: give up after")
    add_isolation_options(parser)
    add_playback_options(parser)
    parser.add_argument("--no-diagnose", action="store_true", help="don't run a second time to explain a difference")


def add_isolation_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-sandbox", action="store_true", help="use a plain temporary folder")
    parser.add_argument("--trust", action="store_true", help="without a sandbox, run another key's seal all the same")


def add_playback_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pace", action="store_true", help="give recorded replies at the recorded pace")
    parser.add_argument("--pause-at", metavar="N", type=int, help="hold the run before the reply of step N")


def main(arguments: argparse.Namespace) -> int:
    if arguments.remote and arguments.no_sandbox:
        raise UsageError("the server decides how it isolates a rerun, so --no-sandbox doesn't go with --remote.")
    is_guided = arguments.pace or arguments.pause_at is not None
    if arguments.remote and is_guided:
        raise UsageError("--pace and --pause-at are for a rerun on this machine, and don't go with --remote.")
    with Holdings(progress=Progress()) as holdings:
        if arguments.remote:
            from sealcase.remote.reruns import remote_rerun

            server, seal = holdings.require_server(), holdings.seal(arguments.seal)
            if seal.id in holdings.catalog.unsent(server.url):
                holdings.push(seal.id)
            fields = remote_rerun(server, seal.id, arguments.wait, holdings.progress)
            report = msgspec.convert(fields, Report)
        else:
            seal = holdings.seal(arguments.seal, whole=True)
            options = holdings.rerun_options(
                seal, sandbox=not arguments.no_sandbox, trust=arguments.trust, diagnose=not arguments.no_diagnose
            )
            if is_guided:
                from sealcase.cli.replay import guided_rerun

                report = guided_rerun(holdings, seal, options, arguments)
            else:
                report = holdings.rerun(seal, options)
            fields = report.as_json()
    show_json(fields) if arguments.json else show_report(report)
    return EXIT_CODES.get(report.verdict or "", EXIT_CODES["error"])
