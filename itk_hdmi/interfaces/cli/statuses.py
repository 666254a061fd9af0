"""What the command exits with."""

DONE, FAILED, UNRELIABLE, INTERRUPTED = 0, 1, 3, 130
