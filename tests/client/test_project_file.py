import pytest

from sealcase.capture.recorder import project_patterns
from sealcase.errors import UsageError
from sealcase.project_file import session_settings


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (session_settings, "turns = false", r"belongs under \[session\]"),
        (session_settings, "[Sessions]\nturns = false", r"write it as \[session\]"),
        (project_patterns, "mask = ['cust-1']", r"belongs under \[recording\]"),
        (project_patterns, "[record]\nmask = ['cust-1']", r"write it as \[recording\]"),
    ],
)
def test_a_misplaced_setting_that_keeps_text_private_is_refused(tmp_path, read, text, message):
    (tmp_path / "sealcase.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read(tmp_path)
