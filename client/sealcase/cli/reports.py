"""A rerun's report, for people: the verdict first, then why, then the evidence."""

from sealcase.cli.terminal import counted, indented, one_line, show
from sealcase.format.report import Report, Verdict
from sealcase.format.test_counts import describe_counts

_OUTPUTS_SHOWN = 20


def show_report(report: Report) -> None:
    same = sum(output.status == "same" for output in report.outputs)
    differing = [output for output in report.outputs if output.status != "same"]
    facts = [f"exit {report.exit_code}"] if report.exit_code is not None else []
    facts += [f"{same:,} of {counted(len(report.outputs), 'artifact')} the same"] if report.outputs else []
    facts += [f"stdout {report.stdout}"] if report.stdout else []
    facts += [describe_counts(report.tests)] if report.tests else []
    facts += ["no sandbox"] if report.isolation == "none" else []
    show(f"{report.verdict}  {report.seal[:12]}" + (f"  ({', '.join(facts)})" if facts else ""))
    if report.causes:
        show("", "Causes, most likely first")
        show(*(f"  [{cause.layer}] {one_line(cause.subject)}: {one_line(cause.message)}" for cause in report.causes))
    if differing or report.stdout_diff:
        show("", "Differences")
    for output in differing[:_OUTPUTS_SHOWN]:
        show(f"  {output.status}: {one_line(output.path)}", *indented(output.diff))
    if len(differing) > _OUTPUTS_SHOWN:
        show(f"  … and {len(differing) - _OUTPUTS_SHOWN:,} more. --json lists them.")
    if report.stdout_diff:
        show("  changed: stdout", *indented(report.stdout_diff))
    if report.stderr_tail and report.exit_code != 0 and report.verdict != Verdict.REPRODUCED:
        show("", "The end of standard error", *indented(report.stderr_tail, "  ")[-12:])
    for title, listed in (("Masked", report.masked), ("Rules needed", report.rules)):
        show(*([f"{title}: {', '.join(listed)}"] if listed else []))
    if report.verdict == Verdict.REPRODUCED:
        show(*(f"Note: {one_line(note)}" for note in report.notes))
