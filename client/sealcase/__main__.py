"""Where the `sealcase` command starts.

An agent calls `hook tool` after each of its commands, and waits for it. Most are lookups, of which we note nothing, so
those are answered here, before the rest of the command is loaded.
"""

import io
import os
import sys


def start() -> None:
    if sys.argv[1:4] == ["hook", "tool", "--agent"]:
        _pass_over_lookup()
    from sealcase.cli import program

    program()


def _pass_over_lookup() -> None:
    """Exits if the hook's input reports a lookup. Otherwise it is left to be read again."""
    import json

    from sealcase.agents.lookups import command_in, programs_beyond_lookups

    try:
        with open(0, "rb", closefd=False) as stdin:
            data = stdin.read()
        sys.stdin = io.TextIOWrapper(io.BytesIO(data))
        fields = json.loads(data)
    except (OSError, ValueError, RecursionError):
        # The command itself says what is wrong with its input.
        return
    if isinstance(fields, dict) and not programs_beyond_lookups(command_in(fields)):
        os.write(1, b"{}\n")
        os._exit(0)


if __name__ == "__main__":
    start()
