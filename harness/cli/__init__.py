"""The `harness` command: a thin layer over `harness.api` and the packages below it."""
