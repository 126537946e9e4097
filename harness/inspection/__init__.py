"""Finds out why runs went as they did: `harness search`, `audit`, `shell` and `export SWEEP`."""
