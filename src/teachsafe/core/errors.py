"""The error for input that a user can put right."""


class InputError(ValueError):
    """Its message is one sentence that names the cause and the remedy."""
