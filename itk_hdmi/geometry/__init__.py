"""Transforms, and the ways between ours and those of SimpleITK and ITK."""
