"""The shards of a long command other than `run`: doing one, and finishing them all."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from pydantic import BaseModel

from washboard.commands.long_command import LongCommand
from washboard.errors import InputError
from washboard.running.engine import Wanted
from washboard.running.ledger import LEDGER
from washboard.running.recording import Recorder
from washboard.running.replay import REPLAY
from washboard.running.settings import Shard
from washboard.store import RECORDS
from washboard.suite.conditions import Condition
from washboard.tools.console import say
from washboard.tools.files import write_file
from washboard.tools.messages import explained

NOTES = "shard-*of*.json"
_OF_ONE_SHARD = {"out", "shard", "ray", "workers", "device", "progress"}


class ShardNote(BaseModel):
    """What a finished shard leaves in its folder, so that `merge` can call its command again."""

    format: int = 1
    command: str
    options: dict[str, Any]
    index: int
    count: int


@dataclass(frozen=True)
class OneShard:
    """Runs in the place of a command that is given `--shard`."""

    command: LongCommand

    def run(self) -> Path:
        command, part = self.command, self.command.part
        names = sorted(command.model_fields_set - _OF_ONE_SHARD)
        with explained(
            "`merge` calls this command again, so it cannot be given objects",
            "Name their files in the suite, or leave out --shard.",
        ):
            written = json.dumps({name: getattr(command, name) for name in names}, default=_as_text)
        note = ShardNote(command=command.name, options=json.loads(written), **vars(part))
        folder = command.run_shard()
        write_file(folder / f"shard-{part.index}of{part.count}.json", note.model_dump_json())
        return folder

    def show(self, result: Path) -> None:
        say(f"Shard {self.command.shard} is in {result}. Join them all with `washboard merge`.")


def _as_text(value: Any) -> str:
    if not isinstance(value, Path):
        raise TypeError(f"it got a {type(value).__name__}")
    return str(value)


class _RoundDone(BaseException):
    """Ends a command from within. It is no error, so nothing that handles errors may catch it."""


@dataclass(eq=False, kw_only=True)
class FirstRound(Recorder):
    """Does a shard's share of the first evaluation, and then ends the command."""

    part: Shard

    def evaluate(
        self,
        conditions: Sequence[Condition] = (),
        positions: Sequence[int] | None = None,
        *,
        wanted: Wanted | None = None,
        **options: Any,
    ) -> NoReturn:
        own = self.part.positions(len(self.engine.plan.samples if positions is None else positions))

        def is_wanted(position: int, condition: Condition) -> bool:
            return position in own and (wanted is None or wanted(position, condition))

        super().evaluate(conditions, positions, wanted=is_wanted, **options)
        self.finish()
        raise _RoundDone(self.folder)


def run_first_round(command: LongCommand) -> Path:
    try:
        command.run()
    except _RoundDone as done:
        return Path(done.args[0])
    raise InputError(f"`{command.name}` evaluated nothing that shards could share. Drop --shard.")


def recorded_files(folder: Path) -> list[Path]:
    """The files of the recorder in a folder, and of any in its subfolders."""
    ledgers = [*folder.glob(LEDGER), *folder.glob(f"*/{LEDGER}")]
    files = [ledger.with_name(name) for ledger in ledgers for name in (LEDGER, RECORDS, REPLAY)]
    return [file for file in files if file.exists()]
