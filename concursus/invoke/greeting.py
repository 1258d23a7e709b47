"""The first words to an MCP server. Apart from the client, which a deploy's check need not load."""

from concursus import __version__

CLIENT = {"name": "concursus", "version": __version__}
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": CLIENT}
