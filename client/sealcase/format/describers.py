"""Names the programs that print what `stat` says of files, and never read one."""

DESCRIBERS = frozenset(("ls", "du", "find", "stat", "tree"))
