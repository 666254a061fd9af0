"""What the header and the titles of a table say of its coordinates."""

import re
from collections.abc import Sequence

from ...errors import InputError
from ...images.units import length_of
from .base import Frame

AXES = {"xyz": None, "lps": "lps", "ras": "ras", "ijk": "pixel"}  # and the coordinates that they state

_OF_PIXELS = "px pixel pixels vox voxel voxels index idx row col column slice"
_STATED = {"lps": "lps", "ras": "ras", "mni": "ras"} | dict.fromkeys(_OF_PIXELS.split(), "pixel")
# RAS and LPS also name a gene and a toxin, so they count only alone on a line, or on one that speaks of coordinates.
_IN_A_TITLE = re.compile(r"(?m)^(?:\W*(?=\w+\W*$)|(?=.*(?i:coord|frame|space|system|orient)).*?)\b(RAS|LPS)\b")
_ALSO_WORDS = {"a", "m", "in", "ft", "dm", "fm", "pm", "thou"}  # these are units only in brackets
_OF_QUPATH = {"x", "y", "c", "z", "t", "class", "name", "color"}  # the columns of its points annotations


def words_of(cell: str) -> list[str]:
    """A µ may have been saved in Windows' encoding, and may then have been read in the wrong one."""
    cell = re.sub("\udcb5|Âµ", "µ", cell)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())


def frame_of(titles: str, header: list[str], columns: list[int], units: Sequence[str]) -> Frame:
    """`header` is empty if there is none. `units` are any that its rows give in a column of their own."""
    cells = [header[column] for column in columns] if header else [""] * len(columns)
    words = [words_of(cell) for cell in cells]
    said = words_of(" ".join([*re.findall(r"(?i)\bunits?\s*[:=]\s*([^\s,;]+)", titles), *units]))
    stated = {_STATED.get(word) for word in (*said, *(word for own in words for word in own))}
    stated |= {word.lower() for word in _IN_A_TITLE.findall(titles)} | {_of_letters(words)}
    lengths = [set(filter(None, [_length(cell, header), *map(length_of, said)])) for cell in cells]
    if len(stated := stated - {None}) > 1 or max(map(len, lengths)) > 1 or (any(lengths) and "pixel" in stated):
        raise InputError("It gives its coordinates in several frames or units. Use one for all.")
    known = [own.pop() for own in lengths if own]
    if len(known) < len(cells) and len(set(known)) > 1:
        raise InputError("Only some of its coordinates have a unit. Give one to each.")
    scales = tuple(known if len(known) == len(cells) else known[:1] * len(cells))

    if {"x", "y"} < (names := set(header)) <= _OF_QUPATH and "color" in names and "name" in names:
        return Frame(usual="pixel", is_from_corner=True)
    is_qupaths = all(re.fullmatch(r"Centroid [XY] (px|\S{1,2}m)", cell.strip()) for cell in cells)
    return Frame(next(iter(stated), None), "lps", scales if set(scales) - {1} else None, is_qupaths)


def _of_letters(words: list[list[str]]) -> str | None:
    """What the names of the axes state, which is the one word that sets each apart."""
    shared = set.intersection(*map(set, words))
    letters = "".join(" ".join(word for word in own if word not in shared) or "?" for own in words)
    if len(letters) != len(words):
        return None
    if re.fullmatch("[ijk]+", letters):
        return "pixel"
    if letters in ("ra", "ras", "lp", "lps"):
        return "ras" if letters[0] == "r" else "lps"
    if re.fullmatch("[rlapsi]+", letters):
        raise InputError(f"Its axes are {letters.upper()}. Pass columns in the order R, A, S or L, P, S.")
    return None


def _length(cell: str, header: list[str]) -> float | None:
    """That of the unit in a column's name."""
    words = words_of(cell)
    bracketed = [word for part in re.findall(r"[(\[](.*?)[)\]]", cell) for word in words_of(part)]
    if "m" in words and "m" not in bracketed:
        as_fixed = ["f" if word == "m" else word for word in words]
        if as_fixed not in map(words_of, header):
            raise InputError(f"The m in {cell.strip()} may stand for metres. Write (m) if it does, or else rename it.")
    return next(filter(None, (length_of(own) for own in words if own in bracketed or own not in _ALSO_WORDS)), None)
