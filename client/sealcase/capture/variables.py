"""Which environment variables are sealed with their values."""

from collections.abc import Collection, Mapping

from sealcase.format.text import from_os
from sealcase.secrets.names import looks_secret
from sealcase.secrets.scanner import Scanner

ALLOWED = ("PATH", "PYTHONPATH", "CUDA_VISIBLE_DEVICES", "PYTHONHASHSEED", "SOURCE_DATE_EPOCH", "TZ", "LANG")


def split_variables(
    environ: Mapping[str, str], extra: Collection[str], scanner: Scanner
) -> tuple[dict[str, str | None], tuple[str, ...]]:
    """The allow-listed variables with their values, and the names of all others."""
    kept: dict[str, str | None] = {}
    others = []
    for name, value in sorted(environ.items()):
        allowed = name in ALLOWED or name.startswith("LC_") or name in extra
        if allowed and not looks_secret(name) and (name in ALLOWED or scanner.mask_text(value) == value):
            kept[from_os(name)] = from_os(scanner.mask_text(value))
        else:
            others.append(from_os(scanner.mask_text(name)))
    return kept, tuple(others)
