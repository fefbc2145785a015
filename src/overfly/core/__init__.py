"""Result types, errors and the checkpoint's config."""
