"""The report, and the viewer that serves the same page live. The page's own code is in web/."""
