"""What runs inside the image's own pytest. It and all that it imports keep to Python 3.6 and pytest 3.3."""
