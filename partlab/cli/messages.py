"""Printing lines that hold users' file names."""

import logging
import sys
from typing import TextIO


def say(line: str, stream: TextIO | None = None) -> None:
    """Print to ``stream``, or else standard error. A name that its encoding cannot spell is escaped."""
    stream = stream or sys.stderr
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


class LogLines(logging.Handler):
    """Says each log record on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
