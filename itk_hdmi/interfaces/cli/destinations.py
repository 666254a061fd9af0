"""Where a command may write."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from ...paths import paths_among
from ...staging import Destination, with_results

INVERTED = "inverse:"
"""Before a transform's path, it turns that round."""


def destination_for(arguments: Namespace, folder: Path, names: Iterable[str], *further_inputs: object) -> Destination:
    """Every path on the command line but the output is an input, and so are the files of a result that is used."""
    values = [value for key, value in vars(arguments).items() if key != "output"]
    given = [
        own for value in values for own in (value if isinstance(value, list) else [value]) if isinstance(own, Path)
    ]
    given += [Path(str(path).removeprefix(INVERTED)) for path in given]
    inputs = with_results(paths_among(given, *further_inputs), folder if arguments.output == folder else None)
    destination = Destination(folder, inputs, arguments.overwrite)
    destination.require_free(names)
    return destination
