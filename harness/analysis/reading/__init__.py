"""From sweeps' folders to columns of runs."""
