"""Follows a command's system calls with ptrace. `docs/reference/tracing.md` gives the design.

`tracer.py` starts the tracer's process and fetches its `Trace`. In that process, `supervisor.py` waits for the
command's threads, `file_calls.py` and its neighbours read their calls, and `follower.py` logs what those mean.
"""
