"""Finds the files that labels name, however the machine that wrote them spelt the path."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

import washboard as wb
from washboard import tools


class Finder:
    """The images of a folder or, given other `suffixes`, its label files.

    A name may have either slash and any case, and may lack its extension. A relative one may also
    start from `beside`, the folder of the file that gives it.
    """

    def __init__(
        self,
        folder: Path,
        beside: Path | None = None,
        suffixes: Collection[str] = tools.IMAGE_SUFFIXES,
    ) -> None:
        self.folder, self.beside, self.suffixes = folder, beside or folder, suffixes
        self._listings: dict[tuple[Path, bool], dict[str, list[str]]] = {}

    def by_stem(self, ending: str = "") -> dict[str, Path]:
        """Every file whose stem has this ending, by its path without that and the extension."""
        found: dict[str, Path] = {}
        for path in tools.list_images(self.folder, self.suffixes):
            if path.stem.endswith(ending):
                stem = path.relative_to(self.folder).with_suffix("").as_posix().removesuffix(ending)
                if found.setdefault(stem, path) != path:
                    raise wb.InputError(f"{found[stem]} and {path.name} share a name. Remove one.")
        if not found:
            if self.suffixes == tools.IMAGE_SUFFIXES:
                wanted = f"images named *{ending}.*"
            else:
                wanted = f"*{ending}{next(iter(self.suffixes))} files"
            raise wb.InputError(f"{self.folder} holds no {wanted}. Check the path.")
        return found

    def find(self, name: str, prefer: str = "", rooted_elsewhere: bool = False) -> Path | None:
        """An absolute path, or one that is `rooted_elsewhere`, is found by its longest tail.

        Of several files that fit, the one whose name ends the path `prefer` is taken.
        """
        parts, absolute = _split(name)
        if not parts:
            return None
        starts = range(len(parts)) if absolute or rooted_elsewhere else [0]
        tries = [(self.folder, parts[start:]) for start in starts]
        is_local = absolute and Path(name).is_absolute()  # and not another system's absolute path
        tries.append((Path(Path(name).anchor) if is_local else self.beside, parts))
        for base, tail in tries:
            found = self._below(base, tail)
            found = [path for path in found if path.name == PureWindowsPath(prefer).name] or found
            if len(found) > 1:
                files = " or ".join(sorted(path.relative_to(base).as_posix() for path in found))
                raise wb.InputError(f"'{name}' could be {files}. Write it in full, or remove one.")
            if found:
                return found[0]
        return None

    def image(self, name: str, rooted_elsewhere: bool = False) -> Path:
        if not _split(name)[0]:
            raise wb.InputError("the image's name is missing. Add it, or remove this entry.")
        found = self.find(name, rooted_elsewhere=rooted_elsewhere)
        if found:
            return found
        fix = "Set `images` to their folder, or remove this entry."
        if re.fullmatch(r"[\d.,]+[eE]\+\d+", name):
            fix = "A spreadsheet has rounded this id: export the column as text."
        raise wb.InputError(f"there is no image '{name}' in {self.folder}. {fix}")

    def has_image(self, stem: str) -> bool:
        """Whether the folder itself holds an image with this stem, or even several."""
        entries = self._entries(self.folder, stem, is_folder=False)
        return any(_folded(entry.stem) == _folded(stem) for entry in entries)

    def id(self, image: Path, name: str = "") -> str:
        """An image's id is its path in the folder, however it was spelt, or else its `name`."""
        inside = image.is_relative_to(self.folder)
        return image.relative_to(self.folder).as_posix() if inside else "/".join(_split(name)[0])

    def sample(self, name: str, label: object, place: str) -> wb.Sample:
        with tools.located(place):
            image = self.image(name)
        return wb.Sample(self.id(image, name), image, label, place=place)

    def sample_of(self, row: tools.Row) -> wb.Sample:
        sample = self.sample(row.cells["image"], row.cells["label"], row.place)
        return replace(sample, group=row.cells.get("group"), metadata=row.metadata)

    def _below(self, base: Path, parts: Sequence[str]) -> list[Path]:
        if len(parts) == 1:
            return self._entries(base, parts[0], is_folder=False)
        exact = base / parts[0]
        is_there = os.path.isdir(exact)  # noqa: PTH112 - Path's own fails on another user's home
        folders = [exact] if is_there else self._entries(base, parts[0], is_folder=True)
        return [path for folder in folders for path in self._below(folder, parts[1:])]

    def _entries(self, folder: Path, name: str, is_folder: bool) -> list[Path]:
        """Return the entries with this very name, or else this stem, or else another spelling."""
        if (folder, is_folder) not in self._listings:
            listing = defaultdict(list)
            _, folders, files = next(os.walk(folder), (folder, [], []))  # none if it cannot be read
            for entry in folders if is_folder else files:
                listing[_folded(entry)].append(entry)
                if Path(entry).suffix.lower() in self.suffixes:
                    listing[_folded(Path(entry).stem)].append(entry)
            self._listings[folder, is_folder] = listing  # once whole, since threads share it
        entries = self._listings[folder, is_folder].get(_folded(name), ())
        found = [folder / entry for entry in entries]
        same_name = [path for path in found if path.name == name]
        return same_name or [path for path in found if path.stem == name] or found


def first_folder(*paths: Path) -> Path:
    """Return the first of these folders that exists, or else the last."""
    return next((path for path in paths if path.is_dir()), paths[-1])


def _split(name: str) -> tuple[tuple[str, ...], bool]:
    """A path's parts without its root, and whether it has one."""
    path = PureWindowsPath(name)  # which takes both kinds of slash
    if path.root:
        return path.parts[1:], True
    # As a Windows path, `t:1.jpg` would name a drive.
    return PurePosixPath(name.replace("\\", "/")).parts, False


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
