"""Reads SWE-bench: a dataset's rows, or the task folders of its version 5."""
