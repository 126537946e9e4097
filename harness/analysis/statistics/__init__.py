"""Mean scores, their intervals, and the tests that tell entries apart."""
