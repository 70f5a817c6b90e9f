"""Whose records a folder holds, and whether the command that wrote them came to its end."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from washboard.errors import InputError
from washboard.manifest import FORMAT
from washboard.tools.files import readable, write_file

LEDGER = "records.json"


class Ledger(BaseModel):
    format: int = FORMAT
    command: str
    model: str | None
    """The model's fingerprint, if it has one."""
    finished: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        file = folder / LEDGER
        if not file.is_file():
            return None
        with readable(file):
            ledger = cls.model_validate_json(file.read_bytes())
        if ledger.format > FORMAT:
            raise InputError(
                f"{folder} has format {ledger.format}, not {FORMAT}. Upgrade Washboard."
            )
        return ledger

    def write(self, folder: Path) -> None:
        write_file(folder / LEDGER, self.model_dump_json())
