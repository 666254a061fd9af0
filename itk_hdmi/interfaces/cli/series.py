"""The option that picks a series from a DICOM folder."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...io.formats.dicom import chosen_series, series_in


def with_series_chosen(arguments: Namespace) -> Namespace:
    """Write each folder of several series as "FOLDER:SERIES". There is a name for each in turn, or one for all."""
    if not (names := vars(arguments).get("series_names")):
        return arguments
    inputs = {key: own if isinstance(own, list) else [own] for key, own in vars(arguments).items() if key != "output"}
    folders = [own for values in inputs.values() for own in values if isinstance(own, Path) and own.is_dir()]
    found = {folder: series_in(folder) for folder in set(folders)}
    fewest = 2 if any(len(series) > 1 for series in found.values()) and len(names) < len(folders) else 1
    count = sum(len(found[folder]) >= fewest for folder in folders)
    if not count or len(names) not in (1, count):
        raise InputError(f"There are {count} DICOM folders to pick from. Pass --series once for each, or once for all.")
    waiting = iter(names * count)

    def chosen(path: Any) -> Any:
        if not isinstance(path, Path) or len(found.get(path, ())) < fewest:
            return path
        name = next(waiting)
        fits_a_path = set(name).isdisjoint(":/\\")
        return Path(f"{path}:{name if fits_a_path else chosen_series(found[path], name)}")

    for key, values in inputs.items():
        values = list(map(chosen, values))
        setattr(arguments, key, values if isinstance(getattr(arguments, key), list) else values[0])
    return arguments
