"""Plant a known shortcut in real data, and measure which explanations find it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planted.api import explain

__all__ = ["explain"]


def __getattr__(name: str) -> Any:
    """Imports torch only when it is needed: the workflow imports this package for every job."""
    if name != "explain":
        raise AttributeError(f"module 'planted' has no attribute '{name}'")
    from planted.api import explain

    return explain
