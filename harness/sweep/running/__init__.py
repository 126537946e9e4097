"""A sweep while it runs: which run is next, the running totals, and what is shown."""
