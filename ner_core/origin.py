"""How a model was made. It is saved with the model, and `ner info` prints it."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Origin:
    release: str  # of ner-core
    unit: Literal["sentences", "documents"]
    train_size: int
    dev_size: int
    dev_f1: float | None  # from 0 to 1; None without a dev set
    is_adapted: bool  # from another model

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Origin | None:
        """Return the origin in a saved model's `metadata`. Format 1 has none."""
        return cls(**metadata["origin"]) if metadata.get("origin") else None


def get_release() -> str:
    """Return the version of the installed ner-core."""
    return version("ner-core")
