"""Dividing an image into regions: by their competition from seeds, or by the vote of atlases."""
