"""A YOLO dataset's own files: its YAML or Darknet's .data, and its lists of class names."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import yaml

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._text import lines_of, read_json

_VALIDATION = ("val", "validation", "valid")
_SPLITS = (*_VALIDATION, "test", "train", "default")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "notes.json")

Names = tuple[str, ...]


@dataclass(frozen=True)
class Settings:
    SUFFIXES: ClassVar = (".yaml", ".yml", ".data")

    file: Path
    keys: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> Self:
        if file.suffix.lower() == ".data":
            pairs = (line.partition("=") for _, line in lines_of(file))
            return cls(file, {key.strip(): value.strip() for key, _, value in pairs})
        try:  # every value stays text, so that a class may be called `no` or `007`
            keys = yaml.load(tools.read_text(file), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise wb.InputError(f"{file} is not valid YAML. {error}") from error
        if not isinstance(keys, dict):
            raise wb.InputError(f"{file} is not a dataset YAML, with `val` and `names`.")
        return cls(file, {key.lower(): value for key, value in keys.items()})

    @classmethod
    def inside(cls, folder: Path) -> Self | None:
        """A folder's data.yaml, or else its only file that lists a split of images."""
        if (folder / "data.yaml").is_file():
            return cls.read(folder / "data.yaml")
        found = []
        for file in (file for suffix in cls.SUFFIXES for file in folder.glob(f"[!.]*{suffix}")):
            with suppress(wb.InputError):
                found.append(cls.read(file))
        found = [settings for settings in found if settings.splits and "names" in settings.keys]
        return found[0] if len(found) == 1 else None

    @classmethod
    def around(cls, images: Path) -> Self | None:
        """The settings that describe a folder of images, such as images/val or valid/images."""
        for folder in (images, *images.parents[:2]):
            settings = cls.inside(folder)
            if settings and (settings.file.name == "data.yaml" or settings.covers(images)):
                return settings
        return None

    @property
    def splits(self) -> list[str]:
        return [key for key in _SPLITS if self._entries(key)]

    def covers(self, images: Path) -> bool:
        """Whether these images are the ones that it lists, or beside them."""
        sources = (self._find(entry) for key in self.splits for entry in self._entries(key))
        is_listed = any(source and images.is_relative_to(source.parent) for source in sources)
        return is_listed or images == self.file.parent

    def sources(self, split: str | None) -> list[Path]:
        """The split's folders and lists of images."""
        # Never another split in place of a missing one: that would score the training images.
        is_clear = len(self.splits) == 1 or any(key in _VALIDATION for key in self.splits)
        default = self.splits[0] if is_clear else "val"
        key = split.lower() if split else default
        entries = self._entries(key)
        found = [source for source in map(self._find, entries) if source]
        if not entries or len(found) < len(entries):
            others = "".join(f" or write `split: {other}`" for other in self.splits if other != key)
            raise wb.InputError(
                f"{self.file}: `{key}` ({tools.abridge(entries) or 'not given'}) does not lead to "
                f"images. Correct it in that file{others}."
            )
        return found

    def names(self) -> Names:
        names = self.keys.get("names", [])
        if isinstance(names, str):
            file = self._find(names)
            names = list(_listed_in(file)) if names and file else None
        if isinstance(names, dict):
            names = [names.get(str(index)) for index in range(len(names))]
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise wb.InputError(
                f"{self.file}: `names` must be a list, be numbered from 0 without gaps, or be the "
                "path of a file of names."
            )
        for key in ("nc", "classes"):
            count = self.keys.get(key, "")
            if names and isinstance(count, str) and count.isdecimal() and int(count) != len(names):
                raise wb.InputError(
                    f"{self.file}: `{key}` is {count}, but there are {len(names)} `names`. "
                    "Correct one of them."
                )
        return tuple(names)

    def _entries(self, key: str) -> list[str]:
        value = self.keys.get(key)
        entries = value if isinstance(value, list) else [value]
        return [entry for entry in entries if isinstance(entry, str) and entry]

    def _find(self, entry: str) -> Path | None:
        # `path` is often another machine's. For ./valid, Roboflow writes ../valid and CVAT data/valid.
        home = self.file.parent
        root = home / native_path(str(self.keys.get("path", "")))
        shortened = entry.removeprefix("../").removeprefix("data/")
        places = (
            root / native_path(entry),
            home / native_path(entry),
            home / native_path(shortened),
        )
        return next((Path(os.path.normpath(place)) for place in places if place.exists()), None)


def class_names(
    given: Path | None, settings: Settings | None, nearby: Sequence[Path], *, listed_first: bool
) -> Names:
    """The names in the settings or in a list near the labels, which must number them alike."""
    if given:
        return _listed_in(given)
    lists = {file: _listed_in(file) for file in _name_files(nearby)}
    own = {settings.file: settings.names()} if settings else {}
    ranked = lists | own if listed_first else own | lists
    candidates = [(file, names) for file, names in ranked.items() if names]
    if not candidates:
        return ()
    (first, names), *others = candidates
    for file, other in others:
        moved = [name for name in names if name in other and names.index(name) != other.index(name)]
        if moved:
            raise wb.InputError(
                f"{first} and {file} give '{moved[0]}' different numbers. Set the dataset's "
                "`names` to the file that the labels were made with."
            )
    return names


def _name_files(nearby: Sequence[Path]) -> list[Path]:
    """Return the lists of names in the nearest folder with any. Further up, they may be a model's."""
    parents = [folder.parent for folder in nearby]
    inner_names = {"images", "labels", *_SPLITS}
    grandparents = [parent.parent for parent in parents if parent.name.lower() in inner_names]
    for folder in (*nearby, *parents, *grandparents):
        files = [folder / name for name in _NAME_FILES if (folder / name).is_file()]
        files = [file for file in files if _listed_in(file)]
        if files:
            return files
    return []


def _listed_in(file: Path) -> Names:
    if file.suffix.lower() in Settings.SUFFIXES:
        return Settings.read(file).names()
    if file.suffix.lower() != ".json":
        return tuple(" ".join(line.split()) for _, line in lines_of(file))
    try:  # Label Studio's notes
        by_id = {entry["id"]: str(entry["name"]) for entry in read_json(file)["categories"]}
        return tuple(by_id.get(index, "") for index in range(max(by_id) + 1))
    except (KeyError, TypeError, ValueError):
        return ()


def native_path(written: str) -> Path:
    return Path(written.replace("\\", "/")).expanduser()
