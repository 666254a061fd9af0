"""Where a command may write."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from ...io.staging import Destination
from ...outputs.summary import read_summary
from ...paths import paths_among

INVERTED = "inverse:"
"""Before a transform's path, it turns that round."""


def destination_for(arguments: Namespace, folder: Path, names: Iterable[str], *further_inputs: object) -> Destination:
    """Every path on the command line but the output is an input, and so are the files of a result that is used."""
    values = [value for key, value in vars(arguments).items() if key != "output"]
    given = [
        own for value in values for own in (value if isinstance(value, list) else [value]) if isinstance(own, Path)
    ]
    given += [Path(str(path).removeprefix(INVERTED)) for path in given]
    used = [path for path in given if path.resolve() != folder.resolve() or arguments.output != folder]
    given += [path / name for path in used for name in ["summary.json", *read_summary(path).get("files", [])[:1]]]
    destination = Destination(folder, paths_among(given, *further_inputs), arguments.overwrite)
    destination.require_free(names)
    return destination
