"""Image files. Each format goes to a library that reads it rightly."""

from .reading import read_image, read_stored
from .writing import require_room, require_writable, suffix_for, write_image, write_stored

__all__ = ["read_image", "read_stored", "require_room", "require_writable", "suffix_for", "write_image", "write_stored"]
