"""Vector files and previews."""
