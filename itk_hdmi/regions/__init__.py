"""Giving each pixel a label: by the votes of atlases, or by competition between regions."""
