"""Optimisation: from two images, or a group, to their transforms."""
