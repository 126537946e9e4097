"""What a run did that a person should look at. No flag changes a score. Start at `reading.flags_of`."""
