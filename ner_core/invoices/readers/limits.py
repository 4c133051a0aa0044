"""Size limits, which bound the time and the memory that one document can take."""

from ner_core.errors import InputError

MAX_BYTES = 50_000_000
MAX_PAGES = 100
MAX_PIXELS = 64_000_000  # of one image
MAX_CHARACTERS = 1_000_000  # of one document


def check_limit(count: int, limit: int, unit: str) -> None:
    """Raise `InputError` if `count` exceeds `limit`. `unit` names what is counted."""
    if count > limit:
        raise InputError(f"the file has over {limit:,} {unit}; split it, or save a smaller copy")
