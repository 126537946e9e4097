"""What rounds are worth: gates, the grade beside the next round, probes within one, and steps."""
