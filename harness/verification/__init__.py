"""Runs gates and grades on a snapshot, and reads their verdicts."""
