"""File names, as users give them and as ITK takes them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def paths_among(*sources: object) -> tuple[Path, ...]:
    """Those of some inputs, or lists of them, that are files or folders."""
    paths: list[Path] = []
    for source in sources:
        if isinstance(source, list | tuple):
            paths += paths_among(*source)
        elif isinstance(source, str | os.PathLike):
            paths.append(Path(source))
    return tuple(paths)


def files_among(*sources: object) -> tuple[Path, ...]:
    """The same, in a form that outlasts a change of the working folder."""
    return tuple(path.absolute() for path in paths_among(*sources))


def file_of(source: object) -> Path | None:
    """The one file or folder that an image is, if any."""
    return Path(source).absolute() if isinstance(source, str | os.PathLike) else None


def split_series(path: Path) -> tuple[Path, str | None]:
    """A DICOM folder and the name of a series in it, from "FOLDER:SERIES". Any other path stays as it is."""
    folder, _, series = str(path).rpartition(":")
    return (Path(folder), series) if folder and os.path.isdir(folder) and not os.path.exists(path) else (path, None)


def exists(path: Path) -> bool:
    return split_series(path)[0].exists()


@contextmanager
def name_for_itk(path: Path) -> Iterator[str]:
    """SimpleITK aborts the process on a name that is not UTF-8, so a link stands in for such a file or its folder."""
    if _in_utf8(str(path)) == str(path):
        yield str(path)
        return
    with TemporaryDirectory() as scratch:
        link = Path(scratch, _in_utf8(path.name))
        if link.name == path.name:  # through its folder, a header still finds its data file
            link.symlink_to(path.absolute().parent)
            yield str(link / path.name)
        else:
            link.symlink_to(path.absolute())
            yield str(link)


def not_whole(path: Path) -> OSError:
    """For a file that does not read back as it was written."""
    return OSError(errno.EIO, f"{path.name} came out incomplete, as on a full disk")


def _in_utf8(name: str) -> str:
    return name.encode(errors="replace").decode()
