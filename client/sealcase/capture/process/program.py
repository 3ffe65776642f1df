"""Finds the program of a command, and explains why one can't be started, as a shell would."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress

from sealcase.errors import SealcaseError

NOT_EXECUTABLE = 126
NOT_FOUND = 127


class CannotStart(SealcaseError):
    """The command never ran. `exit_code` is what a shell would give."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def find_program(name: str, environ: Mapping[str, str]) -> str:
    program = shutil.which(name, path=environ.get("PATH", os.defpath))
    if program:
        return os.path.abspath(program)
    if "/" in name and os.path.exists(name):
        raise CannotStart(f"{name} can't be run: it is not an executable file.", NOT_EXECUTABLE)
    variable, is_assignment, _ = name.partition("=")
    if is_assignment and variable.isidentifier():
        # The message leaves the value out, since it may be a secret.
        raise CannotStart(f"set {variable} before sealcase: {variable}=… sealcase run --env {variable} -- …", NOT_FOUND)
    message = f"{name}: command not found."
    if " " in name:
        message += " To run a shell line, use: sealcase run -- sh -c '…'"
    raise CannotStart(message, NOT_FOUND)


def as_typed(program: str, name: str) -> str:
    """Returns the path by which a shell would start a program that was found. A script sees that as `$0`."""
    return name if "/" in name else program


def launch_arguments(program: str, arguments: Sequence[str]) -> list[str]:
    """Hands a script that has no `#!` line to sh, and refuses one whose interpreter is missing."""
    with suppress(OSError), open(program, "rb") as file:
        head = file.read(256)
        if head.startswith(b"#!"):
            # Only spaces and tabs end the name. The kernel takes a Windows line's "\r" for a part of it.
            line = head[2:].partition(b"\n")[0].replace(b"\t", b" ")
            interpreter = os.fsdecode(line.lstrip(b" ").partition(b" ")[0])
            if not os.path.exists(interpreter):
                raise CannotStart(
                    f"{arguments[0]} can't be run: its interpreter {interpreter!r} is missing.", NOT_FOUND
                )
        elif b"\0" not in head:
            return ["/bin/sh", as_typed(program, arguments[0]), *arguments[1:]]
    return list(arguments)
