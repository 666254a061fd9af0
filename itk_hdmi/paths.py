"""File names, as users give them and as ITK takes them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def paths_among(*sources: object) -> tuple[Path, ...]:
    """Those of some inputs, or lists of them, that are files or folders."""
    parts = [part for source in sources for part in (source if isinstance(source, list | tuple) else [source])]
    return tuple(Path(part) for part in parts if isinstance(part, str | os.PathLike))


def file_of(source: object) -> Path | None:
    """The one file or folder that an image is, if any."""
    return Path(source).absolute() if isinstance(source, str | os.PathLike) else None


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
