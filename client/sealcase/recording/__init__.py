"""Records a run's model calls, replays them and forks them.

`docs/reference/recording.md` and `docs/reference/replays.md` describe the rules and the format.
"""

DROP_VARIABLE = "SEALCASE_RECORDING_DROP"
"""Names a folder in which `sealcase.record()` leaves its recording for the run around it."""
