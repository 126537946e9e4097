"""The provider's side of the gateway: its address, its credentials, and one attempt at a call."""
