"""Offers gates and threads to an agent as MCP tools, for `ayes mcp`."""
