"""YOLO text labels, as Darknet and Ultralytics lay them out."""

import os
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._text import lines_of
from washboard_plugins.tasks.detection.formats._boxes import box_label, numbers

_LARGEST_FRACTION = 1.5  # beyond this a value is surely in pixels; the task checks the rest
_VALIDATION = ("val", "validation", "valid")


class Yolo(wb.Dataset):
    """Boxes as YOLO text, from a dataset YAML or a folder of images."""

    name = "yolo"
    tasks = ("detection",)

    path: wb.ExistingPath = Field(description="The dataset's YAML, or a folder of images.")
    split: str | None = Field(
        None, description="The YAML's key to read; by default `val`, or else the only one it has."
    )
    labels: wb.ExistingPath | None = Field(
        None,
        description="The folder of .txt files; by default the images' path with `labels` for "
        "`images`, or else their own folder.",
    )

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        if (path / "data.yaml").is_file():
            return {"path": path / "data.yaml"}
        is_root = (path / "images").is_dir() and any(path.glob("labels/**/*.txt"))
        if not is_root and path.suffix.lower() not in {".yaml", ".yml"}:
            return None
        return {"path": min(path.glob("*.y*ml"), default=path / "images") if is_root else path}

    def read(self) -> wb.Data:
        settings = {} if self.path.is_dir() else self._settings()
        if self.path.is_dir():
            sources, names = [self.path], self._listed_names()
        else:
            sources, names = self._sources(settings), self._names(settings)
        images = list(dict.fromkeys(image for source in sources for image in _images(source)))
        if not images:
            raise wb.InputError(f"{tools.abridge(sources)} holds no images. Check the path.")
        folders = [source for source in sources if source.is_dir()]
        root = Path(os.path.commonpath([*folders, *(image.parent for image in images)]))
        files = self._label_files(images, root)
        if not any(files):
            raise wb.InputError(
                f"no image in {root} has a .txt file, in a `labels` folder or beside it. "
                "Set `labels` to their folder."
            )
        samples = []
        for image, file in zip(images, files, strict=True):
            label = _label(file, keypoints="kpt_shape" in settings)
            name = image.relative_to(root).as_posix()
            samples.append(wb.Sample(name, image, label, place=str(file or image)))
        return wb.Data(samples, {"classes": names} if names else {})

    def _settings(self) -> dict[str, Any]:
        try:  # every value stays text, so that a class may be called `no` or `007`
            settings = yaml.load(tools.read_text(self.path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise wb.InputError(f"{self.path} is not valid YAML. {error}") from error
        if not isinstance(settings, dict):
            raise wb.InputError(f"{self.path} is not a dataset YAML, with `val` and `names`.")
        return settings

    def _names(self, settings: dict[str, Any]) -> tuple[str, ...]:
        names = settings.get("names", [])
        if isinstance(names, dict):
            names = [names.get(str(index)) for index in range(len(names))]
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise wb.InputError(
                f"{self.path}: `names` must be a list, or be numbered from 0 without gaps."
            )
        if names and settings.get("nc", str(len(names))) != str(len(names)):
            raise wb.InputError(
                f"{self.path}: `nc` is {settings['nc']}, but there are {len(names)} `names`. "
                "Correct one of them."
            )
        return tuple(names)

    def _listed_names(self) -> tuple[str, ...]:
        """From a classes.txt among the labels, or else the dataset's YAML in a folder above."""
        for folder in (self.labels or _twin(self.path), self.path):
            if (file := folder / "classes.txt").is_file():
                return tuple(" ".join(line.split()) for _, line in lines_of(file))
        for folder in self.path.parents[:2]:  # as in images/val, and valid/images
            if (file := folder / "data.yaml").is_file():
                dataset = Yolo(path=file)
                return dataset._names(dataset._settings())
        return ()

    def _sources(self, settings: dict[str, Any]) -> list[Path]:
        """The split's folders and lists of images."""
        listed = [key for key in (*_VALIDATION, "test", "train") if _entries(settings.get(key))]
        # Never another split in place of a missing one: that would score the training images.
        is_clear = len(listed) == 1 or any(key in _VALIDATION for key in listed)
        key = self.split or (listed[0] if is_clear else "val")
        entries = _entries(settings.get(key))
        found = [source for entry in entries if (source := self._find(entry, settings))]
        if not entries or len(found) < len(entries):
            others = "".join(f" or write `split: {other}`" for other in listed if other != key)
            raise wb.InputError(
                f"{self.path}: `{key}` ({tools.abridge(entries) or 'not given'}) does not lead to "
                f"images. Correct it in that file{others}."
            )
        return found

    def _find(self, entry: str, settings: dict[str, Any]) -> Path | None:
        # `path` is often another machine's, and Roboflow writes ../valid for ./valid.
        home = self.path.parent
        root = home / _path(str(settings.get("path", "")))
        places = (root / _path(entry), home / _path(entry), home / _path(entry.removeprefix("../")))
        return next((Path(os.path.normpath(place)) for place in places if place.exists()), None)

    def _label_files(self, images: list[Path], root: Path) -> list[Path | None]:
        finders = {}
        for folder in {image.parent for image in images}:
            twin = _twin(folder) if tools.list_images(_twin(folder), [".txt"]) else folder
            home = self.labels / folder.relative_to(root) if self.labels else twin
            finders[folder] = Finder(home)
        pairs = [(image, finders[image.parent].find(f"{image.stem}.txt")) for image in images]
        # A file in another spelling is this image's only if no image has its very name.
        owned = {file for image, file in pairs if file and file.stem == image.stem}
        return [
            file if file and (file.stem == image.stem or file not in owned) else None
            for image, file in pairs
        ]


def _entries(value: Any) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    return [entry for entry in entries if isinstance(entry, str) and entry]


def _path(written: str) -> Path:
    return Path(written.replace("\\", "/")).expanduser()


def _twin(folder: Path) -> Path:
    """The same path with `labels` for its last `images`."""
    before, found, after = f"{folder.as_posix()}/".rpartition("/images/")
    return Path(f"{before}/labels/{after}") if found else folder


def _images(source: Path) -> list[Path]:
    if source.is_dir():
        return tools.list_images(source)
    images, finder = [], Finder(source.parent)
    for place, line in lines_of(source):
        # Darknet's lists start from the folder that it was run in.
        with tools.located(place):
            if not (image := Path(os.path.normpath(source.parent / _path(line)))).is_file():
                image = finder.find(line, rooted_elsewhere=True) or image
            if not image.is_file():
                raise wb.InputError(
                    f"{image} does not exist. Write the path relative to this list."
                )
        images.append(image)
    return images


def _label(file: Path | None, keypoints: bool) -> dict[str, Any]:
    """An image without a file has no objects."""
    rows = []
    for place, line in lines_of(file) if file else ():
        with tools.located(place):
            index, *values = numbers(line.split())
            if index % 1:
                raise wb.InputError(f"the class is {index:g}. Start the row with a whole number.")
            rows.append((int(index), _corners(values[:4] if keypoints else values), False))
    return box_label(rows, relative=True)


def _corners(values: list[float]) -> tuple[float, ...]:
    if len(values) < 4 or len(values) % 2:
        raise wb.InputError(
            f"there are {len(values)} numbers after the class. Give the centre's x and y, the "
            "width and the height, or a polygon's x y pairs, with no score."
        )
    if max(values) > _LARGEST_FRACTION:
        raise wb.InputError("the values must be fractions of the image's size, from 0 to 1.")
    if len(values) > 4:
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
