"""Record a run's model calls, replay them and fork them. `docs/recording.md` describes the rules and the format."""
