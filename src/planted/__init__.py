"""Plant a known shortcut in real data, and measure which explanations find it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planted.api import audit, compare, diff, explain, prompted, repair, show

__all__ = ["audit", "compare", "diff", "explain", "prompted", "repair", "show"]


def __getattr__(name: str) -> Any:
    """Imports torch only when it is needed: the workflow imports this package for every job."""
    if name not in __all__:
        raise AttributeError(f"module 'planted' has no attribute '{name}'")
    from planted import api

    return getattr(api, name)
