"""Sets the variables that lead a shell to the wrap, and takes them out again for a command that is sealed."""

import os
from collections.abc import Mapping

FOLDER = "SEALCASE_WRAP"
SHIMS = "shims"
_OUTER = "SEALCASE_OUTER_"
"""Before a name, it keeps the value that the user had given that variable."""
_ENTRIES = {"BASH_ENV": "bash.sh", "ZDOTDIR": "zsh", "CLAUDE_CODE_SHELL_PREFIX": "prefix.sh"}


def wrapped(environ: Mapping[str, str], folder: str, *, with_shims: bool) -> dict[str, str]:
    variables = {**environ, FOLDER: folder}
    for name, entry in _ENTRIES.items():
        if name in environ:
            variables[_OUTER + name] = environ[name]
        variables[name] = f"{folder}/{entry}"
    # Claude Code takes one prefix and splits it at spaces. Without ours, its shell still finds the other two variables.
    if environ.get("CLAUDE_CODE_SHELL_PREFIX") or " " in folder:
        _restore(variables, "CLAUDE_CODE_SHELL_PREFIX")
    if with_shims:
        variables["PATH"] = f"{folder}/{SHIMS}:{environ.get('PATH', os.defpath)}"
    # A first-level bash takes a socket on its input, or a sandbox's refusal to say, for ssh. It then skips BASH_ENV.
    if environ.get("SHLVL", "0") in ("", "0"):
        variables["SHLVL"] = "1"
    return variables


def unwrapped(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that a command would have had without the wrap."""
    variables = dict(environ)
    folder = variables.pop(FOLDER, None)
    if folder:
        for name, entry in _ENTRIES.items():
            if variables.get(name) == f"{folder}/{entry}":
                _restore(variables, name)
        if "PATH" in variables:
            variables["PATH"] = ":".join(step for step in variables["PATH"].split(":") if step != f"{folder}/{SHIMS}")
    return variables


def _restore(variables: dict[str, str], name: str) -> None:
    del variables[name]
    if _OUTER + name in variables:
        variables[name] = variables.pop(_OUTER + name)
