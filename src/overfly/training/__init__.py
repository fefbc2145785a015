"""Recipes, training stages and fine-tuning."""
