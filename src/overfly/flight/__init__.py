"""Flight checks and mission files."""
