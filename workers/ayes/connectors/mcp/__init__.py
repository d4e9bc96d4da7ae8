"""`ayes mcp`: gates and threads as an agent's tools."""
