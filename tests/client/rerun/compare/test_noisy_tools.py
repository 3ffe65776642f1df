"""What tools log beside a result, each with a difference of the same look that counts."""

import pytest

from sealcase.rerun.compare.results import Scope
from tests.client.rerun.compare.made_up import excused

ONE, TWO, THREE = (f"{digit * 8}-7811-4783-9003-e0577a7ae726" for digit in "123")


def celery_log(received, done, task="shop.charge", result=750):
    return f"Task {task}[{received}] received\nTask {task}[{done}] succeeded in 0.01s: {result}\n"


def test_celerys_task_ids_are_renamed_consistently():
    assert excused(celery_log(ONE, ONE), celery_log(TWO, TWO)) == "id"
    assert excused(celery_log(ONE, ONE), celery_log(TWO, THREE)) is None
    assert excused(celery_log(ONE, ONE), celery_log(TWO, TWO, task="shop.refund")) is None
    assert excused(celery_log(ONE, ONE), celery_log(TWO, TWO, result=751)) is None
    assert excused(f"Task order[{ONE}] is due", f"Task order[{TWO}] is due") is None


def test_a_pdfs_date_may_lack_the_minutes_of_the_machines_zone():
    india = Scope(utc_offsets=(19800,))
    first, second = "(D:20260301153001+05'00')", "(D:20260315133001+05'00')"
    assert excused(first, second, scope=india) == "timestamp"
    assert excused(first, second, scope=Scope(utc_offsets=(18000,))) is None
    assert excused(first.replace("'00'", ":00"), second.replace("'00'", ":00"), scope=india) is None


def cargos_warning(crate, name="HashMap"):
    return (
        f"   Compiling {crate} v0.1.0\nwarning: unused import\n --> {crate}/src/lib.rs:1:5\n  |\n1 | use {name};\n"
        f"  |     ^^^^^^^\n  = note: on by default\n\nwarning: `{crate}` (lib) generated 1 warning\n"
    )


def test_the_warnings_of_crates_come_in_any_order():
    lexer, parser = cargos_warning("lexer"), cargos_warning("parser", "Vec")
    assert excused(lexer + parser, parser + lexer) == "test_order"
    assert excused(lexer + parser, cargos_warning("parser") + cargos_warning("lexer", "Vec")) is None
    assert excused(lexer + "first\nsecond\n", lexer + "second\nfirst\n") is None
    started = lexer + "     Running `target/debug/shop`\n"
    assert excused(started + "warning: one\nwarning: two\n", started + "warning: two\nwarning: one\n") is None


@pytest.mark.parametrize(
    ("log", "passed", "summary"),
    [
        ("# {}\n", "# Subtest: {0}\nok 1 - {0}\n", "# tests 2\n# pass 2\n# duration_ms 5\n"),
        ("{}\n", "✔ {} (1.5ms)\n", "\u2139 tests 2\n\u2139 pass 2\n\u2139 duration_ms 5\n"),
    ],
    ids=["tap", "spec"],
)
def test_node_passes_on_what_a_test_printed_before_or_after_its_outcome(log, passed, summary):
    opened, closed = map(log.format, ("opened", "closed"))
    adds, removes = map(passed.format, ("adds", "removes"))
    sealed = opened + adds + closed + removes + summary
    assert excused(sealed, opened + closed + adds + removes + summary) == "test_order"
    assert excused(sealed, closed + opened + adds + removes + summary) is None
    assert excused(sealed, opened + adds + removes + summary) is None
    assert excused(sealed, opened + adds + closed + passed.format("clears") + summary) is None


def test_the_lines_of_other_commands_and_a_tests_suite_count_beside_nodes():
    run = "TAP version 13\nok 1 - adds\n# tests 1\n# duration_ms 5\n"
    first, second = "# Good\napple\n# Bad\npear\n", "# Good\napple\npear\n# Bad\n"
    assert excused(run + first, run + second) is None
    assert excused(first + run, second + run) is None
    skipped, summary = "  \ufe63 x (1.5ms) # SKIP\n", "\u2139 tests 1\n\u2139 duration_ms 5\n"
    assert excused(f"▶ A\n{skipped}▶ B\n{summary}", f"▶ A\n▶ B\n{skipped}{summary}") is None
