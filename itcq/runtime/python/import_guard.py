"""Letting a task import only the text that was registered."""

import os
from pathlib import Path

from itcq.errors import Blocked
from itcq.study.code import Code, File


class ImportGuard:
    def __init__(self, code: Code, folder: Path) -> None:
        self._code, self._folder = code, folder
        self._refusal: str | None = None

    def check(self, path: Path, source: bytes) -> None:
        name = os.path.relpath(path, self._folder)
        if name not in self._code.files:
            self._refusal = (
                f"The study imports {name} by a computed name, so that file was not registered. "
                f"Add it to the study's `files=`, as in files=[{name!r}]."
            )
        elif File.of(source).hash != self._code.files[name].hash:
            self._refusal = f"{name} changed after the study was loaded."
        self.raise_refusal()

    def raise_refusal(self) -> None:
        """This is also called after the study's code has returned, since that may have caught the error."""
        if self._refusal:
            raise Blocked(self._refusal)
