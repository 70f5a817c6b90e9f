"""`merge` for a long command other than `run`: gather its shards' files, and call it again."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from washboard.api.command import Command
from washboard.commands.declarations import Merge
from washboard.commands.long_command import LongCommand
from washboard.commands.shards import NOTES, ShardNote
from washboard.errors import InputError
from washboard.registry import Registry
from washboard.running.ledger import LEDGER, Ledger
from washboard.running.replay import first_disagreement, read_answers
from washboard.tools.files import claim, readable, refuse_to_replace, write_file
from washboard.tools.messages import abridge, explained, located

_MERGED = "merged.json"


@dataclass(frozen=True)
class Finishing:
    """Runs in the place of `merge`, and gives the result of the command that made the shards."""

    merge: Merge
    folders: Sequence[Path]

    def run(self) -> Any:
        out, command = self.merge.out.expanduser(), self.command
        if out.resolve() in {folder.resolve() for folder in self.folders}:
            raise InputError(f"{out} is one of the shards. Use another --out.")
        if self.merge.baseline or self.merge.reports:
            raise InputError(f"`{command.name}` takes no --baseline or --report. Leave it out.")
        self._require_one_model()
        with claim(out):
            self._gather(out)
        with located(f"Finishing `{command.name}`, whose shards are now joined in {out}"):
            return command.run_merged()

    def show(self, result: Any) -> int | None:
        return self.command.show(result)

    @cached_property
    def note(self) -> ShardNote:
        """One shard's note, once they are known to be all the shards of one call."""
        notes = [(folder, note) for folder in self.folders for note in _notes_in(folder)]
        first_folder, first = notes[0]
        for folder, note in notes:
            difference = _difference(first, note)
            if difference:
                raise InputError(f"{folder} and {first_folder} are not of one call: {difference}.")
        given = {note.index for _, note in notes}
        absent = [f"{at}/{first.count}" for at in range(1, first.count + 1) if at not in given]
        if absent:
            raise InputError(f"`{first.command}` is not whole. Add shard {abridge(absent)}.")
        return first

    @cached_property
    def command(self) -> LongCommand:
        """The shards' command as it was typed, for the whole of the work."""
        names = {"out", "device", "workers", "ray", "reuse", "plugins"}
        changes = {name: getattr(self.merge, name) for name in names}
        options = self.note.options | {name: value for name, value in changes.items() if value}
        with located(f"Reading the shards' `{self.note.command}` as it was typed"):
            cls = Registry(options.get("plugins", [])).get(Command, self.note.command)
            command = cls.create(options)
        assert isinstance(command, LongCommand)
        return command

    def _require_one_model(self) -> None:
        """The command checks the joined answers against its model, but each witness only once."""
        first = self.folders[0]
        for folder in self.folders[1:]:
            if _models(folder) != _models(first):
                raise InputError(
                    f"{folder} and {first} are not of one call: the model or its options changed."
                )
            witness = first_disagreement(read_answers(first), read_answers(folder))
            if witness and not self.command.reuse:
                raise InputError(
                    f"The models of {folder} and {first} answer differently, as for sample "
                    f"{witness.sample}. If that is only chance or rounding, add --reuse."
                )

    def _gather(self, out: Path) -> None:
        """Each file or subfolder appears whole, in place of what an earlier merge put there."""
        sources = [
            (source, source.relative_to(folder))
            for folder in self.folders
            for source in self.command.shard_files(folder)
        ]
        names = sorted({relative.parts[0] for _, relative in sources})
        if not (out / _MERGED).is_file():
            refuse_to_replace(out, names, "from `merge`")
        elif _models(out) not in ({}, _models(self.folders[0])):
            raise InputError(f"{out} holds the merge of another model. Use another --out.")
        write_file(out / _MERGED, self.note.model_dump_json(exclude={"index"}))
        with (
            explained(f"Cannot write {out}", "Make room, then run this again.", (OSError,)),
            tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as scratch,
        ):
            for source, relative in sources:
                _copy(source, Path(scratch, relative))
            for name in names:
                shutil.rmtree(out / name, ignore_errors=True)
                Path(scratch, name).replace(out / name)


def _notes_in(folder: Path) -> list[ShardNote]:
    with readable(folder):
        notes = [ShardNote.model_validate_json(file.read_bytes()) for file in folder.glob(NOTES)]
    if not notes:
        raise InputError(f"{folder} holds no finished shard. Check the path, or resume that shard.")
    return notes


def _difference(first: ShardNote, note: ShardNote) -> str | None:
    ours = {"command": first.command, "shard": first.count, **first.options}
    theirs = {"command": note.command, "shard": note.count, **note.options}
    differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return f"they differ in {abridge(differing)}" if differing else None


def _models(folder: Path) -> dict[str, str | None]:
    """The fingerprint of the model whose records a folder holds, by their command."""
    ledger = Ledger.read(folder)
    return {ledger.command: ledger.model} if ledger else {}


def _copy(source: Path, target: Path) -> None:
    """Records arrive as unfinished work, which the command then resumes."""
    ledger = Ledger.read(source.parent) if source.name == LEDGER else None
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif ledger:
        ledger.model_copy(update={"finished": False}).write(target.parent)
    else:
        write_file(target, source.read_bytes())
