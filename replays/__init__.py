"""Reruns: the job table, the schedule, conclusions, and the pages of a run."""
