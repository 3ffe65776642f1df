"""Has the shells that an agent starts seal the tests, builds and scripts that they run.

The agent has checked the user's permission rules by the time that it starts a shell. That shell runs the agent's text
as it is, and only the programs that `selection.py` names are started through `sealcase run`. So each is sealed under
its own arguments, whatever script the agent put around it, and a lookup starts no process of ours.

| Shell | Reached through | File |
|---|---|---|
| bash | `BASH_ENV` | `bash.sh` |
| zsh | `ZDOTDIR` | `zsh.sh` |
| Claude Code's | `CLAUDE_CODE_SHELL_PREFIX`, which starts one of those two | `prefix.sh` |
| Any other | A folder of shims, first on `PATH` | `shim.sh` |
"""
