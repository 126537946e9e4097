"""Where an agent works: the task made ready, the agent's container, its start-up and its snapshots."""
