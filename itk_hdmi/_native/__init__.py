"""The compiled modules. Their sources, with documentation, are in cython_src/."""
