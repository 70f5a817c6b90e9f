"""The logs that common driving recorders write."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.datasets._listing import by_number
from washboard_plugins.datasets._text import lines_of, parse_json, read_json

_SULLYCHEN_LINE = re.compile(r"(\S+)\s+([^\s,]+(?:,\d+)?)(?:,\s*(\d{4}-.*))?")
_CAMERAS = ("center", "left", "right")
_SIMULATOR_COLUMNS = (*_CAMERAS, "steering", "throttle", "brake", "speed")
_SIMULATOR_FULL_LOCK = 25


def _lines(file: Path) -> Iterator[tuple[str, str]]:
    """Yield a log's lines without the zero bytes with which Donkey, for one, pads its files."""
    for place, line in lines_of(file):
        text = line.replace("\0", "").strip()
        if text:
            yield place, text


def _seconds(clock: str) -> float | None:
    """A time such as `2018-07-01 17:09:49:78`, whose last part counts milliseconds."""
    whole, _, milliseconds = clock.rpartition(":")
    try:
        moment = datetime.fromisoformat(whole).replace(tzinfo=UTC)
        return moment.timestamp() + int(milliseconds) / 1e3
    except ValueError:
        return None


def _holding(path: Path, name: str) -> dict[str, Any] | None:
    return {"path": path} if path.name == name or (path / name).is_file() else None


class SullyChen(wb.Dataset):
    """Sully Chen's driving data, of 2017 or 2018. Degrees."""

    name = "sullychen"
    known_keys = ("unit",)
    tasks = ("steering",)

    path: wb.ExistingPath = Field(description="data.txt, or its folder.")
    images: wb.ExistingPath | None = Field(None, description="By default, beside data.txt.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        return _holding(path, "data.txt")

    def read(self) -> wb.Data:
        log = self.path / "data.txt" if self.path.is_dir() else self.path
        below = log.parent / "data"  # where the 2018 archive keeps them
        finder = Finder(self.images or first_folder(below, log.parent), log.parent)
        samples = []
        for place, line in _lines(log):
            match = _SULLYCHEN_LINE.fullmatch(line)
            if not match:
                raise wb.InputError(f"{place}: expected an image and an angle, as in '7.jpg -1.5'.")
            image, angle, clock = match.groups()
            metadata = {"timestamp": _seconds(clock)} if clock else {}
            sample = finder.sample(image, angle.replace(",", "."), place)
            samples.append(replace(sample, metadata=metadata))
        return wb.Data(samples, {"unit": "degrees"}, sequence=True)


class UdacitySimulator(wb.Dataset):
    """The Udacity simulator's log. Full lock, 1, is 25 degrees."""

    name = "udacity_sim"
    known_keys = ("unit",)
    tasks = ("steering",)

    path: wb.ExistingPath = Field(description="driving_log.csv, or its folder.")
    images: wb.ExistingPath | None = Field(None, description="By default, IMG beside the log.")
    view: Literal["center", "left", "right"] = Field(
        "center", description="Which camera's images. `camera: left` says the same."
    )

    @model_validator(mode="before")
    @classmethod
    def _camera_by_name(cls, keys: Any) -> Any:
        """`camera` otherwise holds a camera's facts, as on any dataset."""
        if isinstance(keys, dict) and isinstance(keys.get("camera"), str):
            return {"view" if key == "camera" else key: value for key, value in keys.items()}
        return keys

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        return _holding(path, "driving_log.csv")

    def read(self) -> wb.Data:
        log = self.path / "driving_log.csv" if self.path.is_dir() else self.path
        other_labels = "type: csv, and label_column"  # what an error tells the user to set
        columns = {
            "image": tools.Column("view", None, (self.view,)),
            "label": tools.Column(other_labels, None, ("steering", "steering_angle")),
        }
        finder = Finder(self.images or log.parent / "IMG", log.parent)
        samples = []
        for row in tools.read_table(log, columns, _SIMULATOR_COLUMNS):
            readings = {name: value for name, value in row.metadata.items() if name not in _CAMERAS}
            samples.append(replace(finder.sample_of(row), metadata=readings))
        return wb.Data(samples, {"unit": _SIMULATOR_FULL_LOCK}, sequence=True)


class Donkey(wb.Dataset):
    """A Donkey Car tub, without its deleted records. Give `unit`: your car's degrees at full lock."""

    name = "donkey"
    tasks = ("steering",)

    path: wb.ExistingPath = Field(description="The tub's folder.")
    image_key: str = "cam/image_array"
    label_key: str = "user/angle"

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        return _holding(path, "manifest.json") or _holding(path, "meta.json")

    def read(self) -> wb.Data:
        tub = self.path if self.path.is_dir() else self.path.parent
        finder, samples = Finder(tub / "images", tub), []
        has_catalogs = (tub / "manifest.json").exists()
        records = _records_in_catalogs(tub) if has_catalogs else _records_in_files(tub)
        for place, record in records:
            for key in (self.image_key, self.label_key):
                if record.get(key) is None:
                    raise wb.InputError(
                        f"{place}: there is no '{key}'. {tools.suggest(key, record)}"
                    )
            sample = finder.sample(record[self.image_key], record[self.label_key], place)
            metadata = {
                key: float(value) if type(value) in (int, float) else str(value)
                for key, value in record.items()
                if key not in (self.image_key, self.label_key)
                and isinstance(value, str | int | float)
            }
            samples.append(replace(sample, metadata=metadata))
        return wb.Data(samples, sequence=True)


def _records_in_catalogs(tub: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    manifest = tub / "manifest.json"
    lines = [parse_json(*line) for line in _lines(manifest)]
    catalogs = lines[4] if len(lines) > 4 else {}
    if "paths" not in catalogs:
        raise wb.InputError(f"{manifest}: its fifth line should list the catalogs. Restore it.")
    deleted = set(catalogs.get("deleted_indexes", ()))
    records = (line for catalog in catalogs["paths"] for line in _lines(tub / catalog))
    for position, (place, line) in enumerate(records):  # Donkey counts lines, whatever `_index` is
        if position not in deleted:
            yield place, parse_json(place, line)


def _records_in_files(tub: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Before version 4, each record was a file."""
    files = sorted(tub.glob("record_*.json"), key=lambda file: by_number(file.name))
    if not files:
        raise wb.InputError(f"{tub} has no manifest.json, so it is not a tub. Check the path.")
    excluded = tub / "exclude.json"
    listed = read_json(excluded) if excluded.exists() else ()
    deleted = {f"record_{index}" for index in listed}
    return ((str(file), read_json(file)) for file in files if file.stem not in deleted)
