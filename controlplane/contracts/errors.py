"""Failures that are told to the user in one line, without a traceback."""


class InputError(ValueError):
    """The user's file, option or request cannot be used. The message names the cause."""
