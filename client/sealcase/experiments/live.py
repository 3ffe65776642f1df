"""What every run that may go live has in common."""

from msgspec import structs

from sealcase.rerun.options import RerunOptions


def with_time_for_live_calls(options: RerunOptions) -> RerunOptions:
    """How long the sealed run took says nothing of another model, so only the upper limit applies."""
    return structs.replace(options, limits=structs.replace(options.limits, min_seconds=options.limits.max_seconds))
