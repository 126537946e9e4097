"""Found first when the session starts, so that an editable install cannot bring in the submission's own."""
