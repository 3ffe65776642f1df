"""Fills the demo with the runs of `examples/`: each is really sealed by the client, and really rerun."""
