"""The paper's tokens, templates and parser."""
