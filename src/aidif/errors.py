"""The one exception that a user's mistake raises."""


class AidifError(ValueError):
    """Bad input. The message names the cause and the fix."""
