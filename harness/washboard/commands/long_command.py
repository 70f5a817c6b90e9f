"""The base of the commands whose work can be divided among machines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import Field

from washboard.api.command import Flag, Runnable
from washboard.commands.suite_command import SuiteCommand

if TYPE_CHECKING:
    from washboard.plan import Plan
    from washboard.running.engine import Engine
    from washboard.running.recording import Recorder
    from washboard.running.settings import Shard

Item = TypeVar("Item")


class LongCommand(SuiteCommand):
    """A suite command that also takes `--shard` and `--ray`.

    With `--ray`, whatever its recorder evaluates goes to the cluster. With `--shard`, only
    `run_shard` is called. `merge` then joins the shards' records and calls `run`, which evaluates
    what they lack, so the result is that of the plain command.
    """

    shard: Annotated[str | None, Flag(metavar="I/N")] = Field(
        None, description="Do one part of the work, for `merge`."
    )
    ray: Annotated[str | None, Flag(metavar="ADDRESS")] = Field(
        None, description="Work on a Ray cluster; `local` starts one."
    )

    def run_shard(self) -> Path:
        """Do this shard's part of the work, and return the folder that holds it.

        By default, `run` is called and ends at its recorder's first `evaluate`, of which it does
        its share of the samples. Define this if more is known ahead, and divide that with `share`.
        """
        from washboard.commands.shards import run_first_round

        return run_first_round(self)

    def run_merged(self) -> Any:
        """Finish the work, once `merge` has put the shards' files into the output folder."""
        return self.run()

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This shard's part of some items, such as conditions. It is empty if they are too few."""
        return items[self.part.index - 1 :: self.part.count]

    @classmethod
    def shard_files(cls, folder: Path) -> list[Path]:
        """What `merge` takes from a shard's folder. By default, its recorders' files."""
        from washboard.commands.shards import recorded_files

        return recorded_files(folder)

    @property
    def part(self) -> "Shard":
        """Which shard this is. Without `--shard`, it is the first of one."""
        from washboard.running.settings import Shard

        return Shard.parse(self.shard)

    def runnable(self) -> Runnable:
        if self.shard is None:
            return self
        from washboard.commands.shards import OneShard

        return OneShard(self)

    @contextmanager
    def engine(
        self, plan: "Plan | None" = None, *, model_optional: bool = False
    ) -> Iterator["Engine"]:
        with super().engine(plan, model_optional=model_optional) as engine:
            if self.ray is None:
                yield engine
                return
            from washboard.running.cluster import Cluster

            with Cluster(self.ray, model_optional=model_optional) as cluster:
                yield replace(engine, cluster=cluster)

    @contextmanager
    def recorder(self, engine: "Engine", *outputs: str) -> Iterator["Recorder"]:
        from washboard.commands.shards import FirstRound

        with super().recorder(engine, *outputs) as recorder:
            by_default = self.shard and type(self).run_shard is LongCommand.run_shard
            yield FirstRound(**vars(recorder), part=self.part) if by_default else recorder

    def folder(self, name: str, fingerprint: str | None) -> Path:
        suffix = f"-shard{self.part.index}of{self.part.count}" if self.part.count > 1 else ""
        return super().folder(name + suffix, fingerprint)

    def shared_options(self) -> dict[str, Any]:
        return super().shared_options() | {"ray": self.ray}

    @classmethod
    def section_options(cls) -> list[str]:
        return [name for name in super().section_options() if name not in LongCommand.model_fields]
