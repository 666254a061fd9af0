"""Transforms: native warps that the criterion evaluates, and the ways between them and SimpleITK's and ITK's."""
