"""Tells what an agent did, in order: in a recorded run, in one turn, or in a whole session."""
