"""Messages for mistyped names."""

from __future__ import annotations

from collections.abc import Collection


def unknown(kind: str, name: str, valid: Collection[str]) -> str:
    """Says that `name` is no valid `kind`, and gives the nearest one, or else all of them."""
    from difflib import get_close_matches

    spelling = name.strip().lower().replace("_", "-").replace(" ", "-")
    nearest = get_close_matches(spelling, valid, n=1) or [it for it in valid if spelling in it]
    if spelling and nearest:
        return f"unknown {kind} `{name}`; did you mean `{nearest[0]}`?"
    return f"unknown {kind} `{name}`; the choices are {', '.join(valid)}"
