"""Stand-alone programs that run in the verifier's container."""
