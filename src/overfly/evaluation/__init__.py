"""Scores, measured through the product's own path."""
