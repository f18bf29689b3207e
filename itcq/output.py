"""Writing a file that the user asked for, so that it appears whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from itcq.errors import ItcqError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block succeeds.

    Half an export would pass for all of it, and a full disk must not cost the user the old file.
    """
    try:
        if path.exists() and not path.is_file():  # A device or a pipe cannot be replaced.
            yield path
            return
        partial = path.with_name(f".{path.name[:50]}.{os.getpid()}")
        try:
            yield partial
            with partial.open("rb") as written:
                os.fsync(written.fileno())  # Some file systems say only now that they are full.
            if path.exists():
                shutil.copymode(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ItcqError(f"Cannot write {path}: {error.strerror or error}.") from None


def save(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def show(text: str, errors: str = "backslashreplace") -> None:
    """Write to stdout, with escapes for the characters that its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, errors).decode(encoding))
