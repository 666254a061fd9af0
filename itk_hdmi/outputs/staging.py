"""Writing all or nothing: files are made in a hidden folder, and moved into place only once all are whole."""

import glob
import os
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError

SUMMARY = "summary.json"

_unfinished: set[Path] = set()
_moving = threading.Lock()


@dataclass(frozen=True)
class Destination:
    """A folder, and what may not be replaced in it."""

    folder: Path
    inputs: tuple[Path, ...] = ()
    overwrite: bool = False

    def require_free(self, names: Iterable[str]) -> None:
        """Call it before the work too, so that a refusal costs no time."""
        folder = self.folder.absolute()
        base = next(path for path in (folder, *folder.parents) if path.exists())
        if not base.is_dir() or not os.access(base, os.W_OK):
            raise InputError(f"Cannot write to {self.folder}: {base} is not a writable folder. Choose another output.")
        for path in (self.folder / name for name in names):
            if self.is_input(path):
                raise InputError(f"The output {path} is an input, which is never replaced. Choose another output.")
            if path.is_dir():
                raise InputError(f"The output {path} is a folder, where a file should go. Choose another output.")
            if path.exists() and not self.overwrite:
                raise InputError(f"{path} already exists. Choose another output, or pass --overwrite (overwrite=True).")

    def is_input(self, path: Path) -> bool:
        return path.exists() and any(given.exists() and path.samefile(given) for given in self.inputs)

    @contextmanager
    def staged(self, superseded: Iterable[str] = ()) -> Iterator[Path]:
        """A folder to write in. Its files then replace those named `superseded`. A summary arrives last."""
        staging = self._staging_place() / f"{self._staging_prefix()}{uuid.uuid4().hex[:8]}"
        _unfinished.add(staging)
        try:
            staging.mkdir(parents=True)
            yield staging
            names = sorted((path.name for path in staging.iterdir()), key=lambda name: name == SUMMARY)
            self.require_free(names)
            with _moving:
                if not self.folder.exists():
                    staging.rename(self.folder)
                    return
                for path in (self.folder / name for name in superseded):
                    if not self.is_input(path):
                        path.unlink(missing_ok=True)
                for name in names:
                    (staging / name).replace(self.folder / name)
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}. Choose another output.") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            _unfinished.discard(staging)

    def sweep(self) -> None:
        """Remove what a killed process left half written."""
        for place in (self.folder, self.folder.parent):
            for staging in place.glob(glob.escape(self._staging_prefix()) + "?" * 8):
                shutil.rmtree(staging, ignore_errors=True)

    def _staging_place(self) -> Path:
        """On the folder's own file system, where a move is atomic."""
        return self.folder if self.folder.exists() else self.folder.parent

    def _staging_prefix(self) -> str:
        return f".{self.folder.name[:40]}.partial-"


def abandon_all() -> None:
    """For a process that is about to exit while another thread writes. No file moves into place after this."""
    _moving.acquire()
    for staging in list(_unfinished):
        for _ in range(2):  # the writer may add a file during the first pass
            shutil.rmtree(staging, ignore_errors=True)


def paths_among(*sources: object) -> tuple[Path, ...]:
    """Those of some inputs, or lists of them, that are files or folders."""
    parts = [part for source in sources for part in (source if isinstance(source, list | tuple) else [source])]
    return tuple(Path(part) for part in parts if isinstance(part, str | os.PathLike))
