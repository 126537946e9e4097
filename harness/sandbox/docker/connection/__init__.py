"""Reaching the engine that the user has chosen: at a Unix socket, over TCP and TLS, or by SSH."""
