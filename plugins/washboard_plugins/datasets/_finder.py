"""Finds the image that a log names, however the machine that wrote it spelt the path."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import washboard as wb


class ImageFinder:
    """Looks in `folder`; a relative name may also start from `beside`, the log's own folder."""

    def __init__(self, folder: Path, beside: Path) -> None:
        self.folder, self.beside = folder, beside
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def sample(self, name: str, label: object, place: str, group: str | None = None) -> wb.Sample:
        """The id is the file's path in the folder, so it is the same for every spelling."""
        written = PureWindowsPath(name)  # which takes both kinds of slash
        parts = written.parts[1:] if written.anchor else written.parts
        if not parts:
            raise wb.InputError(f"{place}: the image's name is missing. Add it, or remove the row.")
        if written.anchor:  # from another machine: the longest tail that is here
            tries = [self.folder.joinpath(*parts[at:]) for at in range(len(parts))] + [Path(name)]
        else:
            tries = [self.folder.joinpath(*parts), self.beside.joinpath(*parts)]
        for path in tries:
            if found := self._file(path, place):
                inside = found.is_relative_to(self.folder)
                short = found.relative_to(self.folder).as_posix() if inside else "/".join(parts)
                return wb.Sample(short, found, label, group, place)
        fix = "Set `images` to their folder, or remove the row."
        if re.fullmatch(r"[\d.,]+[eE]\+\d+", name):
            fix = "A spreadsheet has rounded this id: export the column as text."
        raise wb.InputError(f"{place}: there is no image '{name}' in {self.folder}. {fix}")

    def _file(self, path: Path, place: str) -> Path | None:
        if path.parent not in self._listings:
            listing = self._listings[path.parent] = defaultdict(list)
            for file in path.parent.iterdir() if path.parent.is_dir() else ():
                listing[_folded(file.name)].append(file.name)
                if file.suffix.lower() in wb.IMAGE_SUFFIXES:
                    listing[_folded(file.stem)].append(file.name)
        names = self._listings[path.parent].get(_folded(path.name), [])
        if len(names) > 1 and path.name not in names:
            raise wb.InputError(
                f"{place}: '{path.name}' could be {' or '.join(sorted(names))}. Write it in full."
            )
        return path if path.name in names else path.with_name(names[0]) if names else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
