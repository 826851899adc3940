"""The one exception that the command line reports without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CudagenError(Exception):
    """A failure that the user can act on. The message gives the cause, then the remedy."""


def did_you_mean(word: str, valid: Iterable[str]) -> str:
    """A sentence to add to a message, with the space before it; empty if no valid word is near."""
    by_case = {each.lower(): each for each in valid}
    nearest = get_close_matches(word.lower(), by_case, n=1, cutoff=0.5)
    return f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
