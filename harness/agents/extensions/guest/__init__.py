"""Programs that run in the agent's container, on the toolkit's Python and its standard library."""
