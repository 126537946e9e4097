"""What is refused before anything is spent: settings that cannot work, tasks that cannot run here, and
agents that cannot start.
"""
