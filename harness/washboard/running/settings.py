"""How a run uses the machine. Nothing here changes a score."""

from dataclasses import dataclass

from washboard.errors import InputError

_MOST_WORKERS = 32  # beyond this, threads mostly wait for the interpreter


@dataclass(frozen=True)
class Settings:
    workers: int | None = None
    batch_size: int | None = None
    device: str = "auto"
    progress: bool = True

    @property
    def threads(self) -> int:
        import joblib  # its count respects a container's quota

        return self.workers or min(joblib.cpu_count(), _MOST_WORKERS)


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count`, from 1."""

    index: int = 1
    count: int = 1

    def positions(self, samples: int) -> range:
        if samples < self.count:
            raise InputError(
                f"--shard: {samples} samples cannot make {self.count} shards. Use fewer."
            )
        return range(samples * (self.index - 1) // self.count, samples * self.index // self.count)

    @classmethod
    def parse(cls, text: str | None) -> "Shard":
        index, _, count = (text or "1/1").partition("/")
        if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
            raise InputError(f"--shard {text}: write it as I/N with I from 1 to N, such as 2/3.")
        return cls(int(index), int(count))
