"""The format number that every stored model carries."""

from typing import Any

# Rises when stored attributes change meaning, along with a migration in `unstamped`.
FORMAT = 1


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"_format": FORMAT}


def unstamped(owner: object, state: dict[str, Any]) -> dict[str, Any]:
    state = dict(state)
    if (stored := state.pop("_format", None)) != FORMAT:
        raise ValueError(
            f"This {type(owner).__name__} was stored in format {stored}, but this fastml reads format {FORMAT}. "
            "Upgrade fastml to open it."
        )
    return state
