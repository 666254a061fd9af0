"""Writing all or nothing: files are made in a hidden folder, and moved into place only once all are whole."""

import os
import platform
import re
import shutil
import threading
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .errors import InputError

SUMMARY = "summary.json"

_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
_STAGING = re.compile(r"\.(?P<output>.*)\.partial-(?:(?P<machine>[0-9a-f]{8})-(?P<process>\d+)-)?[0-9a-f]{8}")
_LONGEST_LABEL = 40  # of an output's name in that of its staging folder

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
    def staged(self, superseded: Iterable[str] = (), label: str | None = None) -> Iterator[Path]:
        """A folder to write in. Its files then replace those named `superseded`. A summary arrives last.

        `label` is the output's name, if that is one file among others.
        """
        self.sweep(label)
        place = self.folder if self.folder.exists() else self.folder.parent  # where a move is atomic
        staging = place / f".{self._label(label)}.partial-{_MACHINE}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        _unfinished.add(staging)
        try:
            staging.mkdir(parents=True)
            yield staging
            names = sorted((path.name for path in staging.iterdir()), key=lambda name: name == SUMMARY)
            for name in names:
                _commit_to_disk(staging / name)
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
            raise InputError(
                f"Cannot write to {self.folder}: {error.strerror or error}. Make room, or choose another output."
            ) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            _unfinished.discard(staging)

    def sweep(self, label: str | None = None) -> None:
        """Remove the staging folders that killed runs have left.

        We cannot ask whether another machine's process is alive. So its folder is removed only if it was for this
        output.
        """
        for staging in (path for place in (self.folder, self.folder.parent) for path in place.glob(".*.partial-*")):
            if not (parts := _STAGING.fullmatch(staging.name)):
                continue
            with suppress(OSError):  # its run may have just finished
                if parts["machine"] == _MACHINE:
                    is_left = not _is_writing(int(parts["process"]), staging)
                else:
                    is_left = parts["output"] == self._label(label)
                if is_left:  # renamed first, so that a run that does go on can move none of it into place
                    doomed = staging.with_name(f"{staging.name[:-8]}{uuid.uuid4().hex[:8]}")
                    shutil.rmtree(staging.rename(doomed), ignore_errors=True)

    def _label(self, label: str | None) -> str:
        return (label or self.folder.name)[:_LONGEST_LABEL]


def with_results(inputs: Sequence[Path], renewed: Path | None = None) -> tuple[Path, ...]:
    """The inputs, with the summary and the transforms of each that is a result's folder, unless that is `renewed`."""
    folders = [own for own in inputs if own.is_dir() and not (renewed and own.resolve() == renewed.resolve())]
    return *inputs, *(file for own in folders for file in (own / SUMMARY, *own.glob("*fixed_to_moving.*")))


def _is_writing(number: int, staging: Path) -> bool:
    """Whether that process is still at work. One that began after the folder's last change only reuses the number."""
    try:
        process = psutil.Process(number)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < staging.stat().st_mtime + 2
    except psutil.Error:
        return psutil.pid_exists(number)


def _commit_to_disk(path: Path) -> None:
    """Make sure that a file was written whole, or raise `OSError`.

    If its writer ran out of room, adding one more byte fails. Network disks report that only at a sync.
    """
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        file.write(b"\0")
        file.truncate(size)
        os.fsync(file.fileno())


def abandon_all() -> None:
    """For a process that is about to exit while another thread writes. No file moves into place after this."""
    _moving.acquire()
    for staging in list(_unfinished):
        for _ in range(2):  # the writer may add a file during the first pass
            shutil.rmtree(staging, ignore_errors=True)
