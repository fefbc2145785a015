"""Readers of labelled imagery, and the samples made from it."""
