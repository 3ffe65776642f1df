"""Prints a rerun's report for people: the verdict first, then why, then the evidence."""

from sealcase.cli.terminal import counted, indented, one_line, show
from sealcase.format.report import HOST, SEALED, Report, Verdict
from sealcase.format.test_counts import describe_counts

_OUTPUTS_SHOWN = 20
_STREAMS = {"stdout": "stdout (it differed)", "stderr": "stderr (it differed)"}


def show_report(report: Report) -> None:
    differing = [output for output in report.outputs if output.status != "same"]
    show(_headline(report))
    if report.causes:
        show("", "Causes, most likely first")
    for cause in report.causes:
        show(f"  [{cause.layer}] {one_line(cause.subject)}: {one_line(cause.message)}")
        if cause.fix:
            show(f"    {cause.fix_label}", *indented(cause.fix, "      "))
    if differing or report.stdout_diff:
        show("", "Differences from the seal")
    for output in differing[:_OUTPUTS_SHOWN]:
        show(f"  {output.status}: {one_line(output.path)}", *indented(output.diff))
    if len(differing) > _OUTPUTS_SHOWN:
        in_json = "them" if len(differing) == report.differing_count else f"the first {len(differing):,}"
        show(f"  … and {report.differing_count - _OUTPUTS_SHOWN:,} more. --json lists {in_json}.")
    if report.stdout_diff:
        show("  changed: stdout", *indented(report.stdout_diff))
    if report.stderr_tail and report.exit_code != 0 and report.verdict != Verdict.REPRODUCED:
        show("", "The end of standard error", *indented(report.stderr_tail, "  ")[-12:])
    if report.masked:
        show(f"Masked: {', '.join(report.masked)}")
    if report.not_compared:
        show(f"Not compared: {', '.join(_STREAMS.get(name) or one_line(name) for name in report.not_compared)}")
    if report.rules:
        show(f"Rules needed: {', '.join(report.rules)}")
    if report.verdict == Verdict.REPRODUCED:
        show(*(f"Note: {one_line(note)}" for note in report.notes))


def _headline(report: Report) -> str:
    facts = []
    if report.exit_code is not None:
        facts.append(f"exit {report.exit_code}")
    if report.outputs:
        facts.append(f"{report.same_count:,} of {counted(report.output_count, 'artifact')} the same")
    if report.stdout:
        facts.append(f"stdout {report.stdout}")
    if report.tests:
        facts.append(describe_counts(report.tests))
    if report.isolation == "none":
        facts.append("no sandbox")
    elif report.system == HOST:
        facts.append("on the host's programs")
    if report.clock == SEALED:
        facts.append("on the sealed date")
    headline = f"{report.verdict}  {report.seal[:12]}"
    if facts:
        headline += f"  ({', '.join(facts)})"
    return headline
