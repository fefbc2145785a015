"""Errors whose message names the cause and the remedy, and is fit to show to a user."""


class OverflyError(Exception):
    """Base of every error that Overfly raises on purpose."""


class InputError(OverflyError, ValueError):
    """A file, option or request is wrong. The command exits 2; the server answers 400."""


class SetupError(OverflyError):
    """A model or an extra is missing or unusable. The command exits 2."""
