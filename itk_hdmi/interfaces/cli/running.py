"""Running a command: one message for a failure, and a prompt, clean end on Ctrl-C."""

import logging
import os
import signal
import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, redirect_stderr
from typing import Any

from ...errors import InputError, Notice, RegistrationError
from ...staging import abandon_all
from .messages import say
from .series import with_series_chosen
from .statuses import FAILED, INTERRUPTED


def run(arguments: Namespace) -> int:
    def command() -> int:
        return arguments.run(with_series_chosen(arguments))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with nullcontext() if arguments.verbose else _libraries_silenced(), _notices_printed():
            return command() if "workers" in arguments else _beside_the_main_thread(command)
    except Exception as error:
        if arguments.verbose:
            traceback.print_exc()
        print(f"itk-hdmi: {_message(error)}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        abandon_all()
        print("\nitk-hdmi: Interrupted. Nothing was left half written.", file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # an orderly exit would wait for the working thread


def _message(error: Exception) -> str:
    if isinstance(error, InputError | RegistrationError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The images do not fit in the free memory. Pass cropped or shrunk copies."
    cause = " ".join(traceback.format_exception_only(error)[0].split())
    return f"An unexpected error stopped the run ({cause}). Pass --verbose to see where."


def _beside_the_main_thread(command: Callable[[], int]) -> int:
    """Run the command on another thread, so that the main one sees Ctrl-C even during a long call into a library."""
    pool = ThreadPoolExecutor(1)
    outcome = pool.submit(command)
    pool.shutdown(wait=False)
    return outcome.result()


@contextmanager
def _notices_printed() -> Iterator[None]:
    """Each once, although a file may be read several times."""
    show_others, said = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is not Notice:
            show_others(message, category, *place, **more)
        elif str(message) not in said:
            said.add(str(message))
            say(f"itk-hdmi: {message}", is_trouble=True)

    with warnings.catch_warnings(action="always", category=Notice):
        warnings.showwarning = show
        yield


@contextmanager
def _libraries_silenced() -> Iterator[None]:
    """Readers print their own complaints about a file, from C++ too, on top of the error that we report."""
    logging.disable(logging.ERROR)
    logging.captureWarnings(True)
    with open(os.dup(2), "w", errors="backslashreplace") as terminal, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            with redirect_stderr(terminal):
                yield
        finally:
            os.dup2(terminal.fileno(), 2)
            logging.captureWarnings(False)
            logging.disable(logging.NOTSET)
