//! A relay that bounds the tool results of any MCP server.
