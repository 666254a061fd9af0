"""The `itk-hdmi` command."""

from .running import main

__all__ = ["main"]
