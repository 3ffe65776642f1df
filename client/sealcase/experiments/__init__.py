"""What can be done with a recorded seal beyond rerunning it: replays, forks, variants and suites."""
