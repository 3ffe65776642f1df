"""Tells a command which model asked for it. Agents say that to their hooks and in transcripts, but not to commands."""

import os
from collections.abc import Mapping
from contextlib import suppress

from sealcase.agents.state import read_state, state_path
from sealcase.agents.transcripts import read_transcript, transcript_length
from sealcase.config import store_folder
from sealcase.workspace.git import workspace_root

# The reply that asked for the command is among a transcript's last lines, and the whole may be very long.
_TAIL_BYTES = 256 << 10


def model_of_session(session_id: str, environ: Mapping[str, str]) -> str | None:
    """Returns the model of the turn's latest reply, or else the one that a hook last named."""
    with suppress(OSError):
        state = read_state(state_path(store_folder(environ), session_id, workspace_root(os.getcwd())))
        if state is None:
            return None
        latest = None
        if state.transcript:
            turn_start = state.transcript_read.get(state.transcript, 0)
            start = max(turn_start, transcript_length(state.transcript) - _TAIL_BYTES)
            latest = read_transcript(state.transcript, start).model
        return latest or state.model
    return None
