"""Matplotlib's figures, for plots that are saved."""

from typing import Any


def new_figure(width: float, height: float) -> Any:
    """Without pyplot, so it needs no display and leaves the user's own figures alone."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=110, layout="constrained")
