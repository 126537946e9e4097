"""Docker Compose's services: `variables` fills them in, `keys` parses them, and `reader` makes Services."""
