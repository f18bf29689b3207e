"""What the Python study that is loaded has registered about R, for the `RFunction`s that it makes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from itcq.runtime.r.session import Locale
from itcq.study.code import Code

_LOCALE = "ITCQ_R_LOCALE"  # The processes of a pool import the study anew, and find its locale here.


@dataclass
class Registration:
    """While a study `is_being_made`, the first `RFunction` fills in a `locale` that is None."""

    locale: Locale | None = None
    code: Code | None = None
    folder: Path = Path()
    is_being_made: bool = False

    @property
    def paths(self) -> list[Path]:
        return [Path(os.path.normpath(self.folder / name)) for name in (self.code.files if self.code else ())]

    def has(self, path: Path, digest: str) -> bool:
        """Whether R may read this file. itcq 0.1.0 did not see, and so did not register, every one."""
        if self.code is None:
            return True
        file = self.code.files.get(os.path.relpath(path, self.folder))
        return file.hash == digest if file else not self.locale


_active: list[Registration] = []


def current() -> Registration:
    return _active[-1] if _active else Registration(json.loads(os.environ.get(_LOCALE, "null")))


@contextmanager
def using(registration: Registration) -> Iterator[None]:
    _active.append(registration)
    os.environ[_LOCALE] = json.dumps(registration.locale)
    try:
        yield
    finally:
        _active.pop()
        os.environ.pop(_LOCALE, None)
