"""`harness new --fix`: a task made from the commit that fixed something."""
