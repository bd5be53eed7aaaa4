"""The error that bad input raises."""


class UsageError(Exception):
    """Bad usage, settings or input. Its message names the cause; commands exit with 2."""
