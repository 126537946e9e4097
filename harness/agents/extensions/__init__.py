"""What an agent can be given beside its task: instructions, skills and MCP servers."""
