"""Reads the exercises of Aider's polyglot benchmark."""
