"""Scenes: windows, bands, radiometry and place on Earth."""
