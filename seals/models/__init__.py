"""The tables of seals, one module for each job. A `db_table` keeps the name under which a table was released."""

from seals.models.agents import AgentSession, AgentText
from seals.models.damage import Damage, ScrubProgress
from seals.models.keys import TeamKey
from seals.models.log import Log, LogEntry, LogEvent, PendingEntry
from seals.models.remains import Keeper, Need, Remains
from seals.models.runs import (
    CLAIM_CHECKS,
    DOUBTFUL,
    REVOKED,
    Conclusion,
    ConclusionChange,
    Document,
    PendingRecount,
    Resolution,
    Run,
    UnannouncedClaim,
    WitnessState,
    draw_lot,
)
from seals.models.search import Artifact, FileGroupMember, PinnedPackage, RunInput, Term
from seals.models.sharing import Share
from seals.models.storage import AwaitedBlob, Blob, Chunk, ChunkList, ChunkUse, PendingRepack, Stored
from seals.models.toolchains import Toolchain

__all__ = [
    "CLAIM_CHECKS",
    "DOUBTFUL",
    "REVOKED",
    "AgentSession",
    "AgentText",
    "Artifact",
    "AwaitedBlob",
    "Blob",
    "Chunk",
    "ChunkList",
    "ChunkUse",
    "Conclusion",
    "ConclusionChange",
    "Damage",
    "Document",
    "FileGroupMember",
    "Keeper",
    "Log",
    "LogEntry",
    "LogEvent",
    "Need",
    "PendingEntry",
    "PendingRecount",
    "PendingRepack",
    "PinnedPackage",
    "Remains",
    "Resolution",
    "Run",
    "RunInput",
    "ScrubProgress",
    "Share",
    "Stored",
    "TeamKey",
    "Term",
    "Toolchain",
    "UnannouncedClaim",
    "WitnessState",
    "draw_lot",
]
