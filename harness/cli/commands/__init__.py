"""Each module adds some commands, and imports what they need only when they run."""
