import pytest
from msgspec.structs import replace

from sealcase.experiments.used_packages import used_as_before
from sealcase.format.predicate import EnvSnapshot, Package, PythonEnvironment

SPARE, EDITS, OTHER_EDITS = (digit * 64 for digit in "123")
PLAIN = Package("lib", "1.0", used=True)
EDITED = Package("lib", "1.0", source="patched", used=True, files=EDITS)


def software(**packages):
    """One environment for each keyword, in the folder of that name."""
    pythons = [
        PythonEnvironment(
            version="3.12.1",
            implementation="cpython",
            prefix=f"/{folder}/.venv",
            base_prefix="/usr",
            virtual=True,
            packages=(package,),
        )
        for folder, package in packages.items()
    ]
    return EnvSnapshot(runtime="Python 3.12.1", pythons=tuple(pythons))


@pytest.mark.parametrize(
    ("sealed", "today", "expected"),
    [
        (replace(PLAIN, files=SPARE), PLAIN, replace(PLAIN, files=SPARE)),
        (replace(PLAIN, files=SPARE), EDITED, replace(EDITED, spare=SPARE)),
        (replace(EDITED, spare=SPARE), EDITED, replace(EDITED, spare=SPARE)),
        (replace(EDITED, spare=SPARE), PLAIN, PLAIN),
        (replace(EDITED, files=OTHER_EDITS, spare=SPARE), EDITED, EDITED),
        (replace(PLAIN, used=False), PLAIN, replace(PLAIN, used=False)),
        (replace(PLAIN, version="0.9", files=SPARE), PLAIN, PLAIN),
    ],
    ids=["same", "edited since", "same edits", "edits undone", "other edits", "unused", "other version"],
)
def test_a_spare_copy_serves_only_where_it_holds_todays_bytes(sealed, today, expected):
    assert used_as_before(software(app=today), software(app=sealed), {}) == software(app=expected)


@pytest.mark.parametrize("elsewhere", [replace(EDITED, spare=OTHER_EDITS), replace(PLAIN, version="2.0")])
def test_a_package_of_another_environment_has_no_say(elsewhere):
    with_spare = replace(PLAIN, files=SPARE)
    sealed = software(app=with_spare, tool=elsewhere)
    assert used_as_before(software(app=PLAIN), sealed, {}) == software(app=with_spare)
    assert used_as_before(software(clone=PLAIN), sealed, {"/app": "/clone"}) == software(clone=with_spare)


def test_an_environment_in_a_new_place_stands_for_any():
    with_spare = replace(PLAIN, files=SPARE)
    assert used_as_before(software(new=PLAIN), software(app=with_spare), {}) == software(new=with_spare)
