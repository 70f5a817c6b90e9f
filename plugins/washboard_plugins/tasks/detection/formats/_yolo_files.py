"""Pairs images with their YOLO label files.

An image without one counts as empty, so a file that is overlooked would quietly lower the score.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._text import lines_of

_IMAGE_FOLDERS = ("images", "jpegimages")
_MOST_STRAYS, _MOST_STRAYS_SHARE = 5, 0.1
_ROW = re.compile(r"\d[\d.]*([\s,]+[-+\d.eE]+){4,}")


def label_files(images: Sequence[Path], root: Path, given: Path | None) -> dict[Path, Path | None]:
    """Each image's label file, if it has one. `given` is the user's folder of them."""
    label_folders = {
        folder: given / folder.relative_to(root) if given else labels_folder(folder)
        for folder in dict.fromkeys(image.parent for image in images)
    }
    finders = {folder: Finder(folder) for folder in (*label_folders, *label_folders.values())}
    files = {}
    for image in images:
        name = f"{image.stem}.txt"
        beside = None if given else finders[image.parent].find(name)
        files[image] = finders[label_folders[image.parent]].find(name) or beside
    # A file in another spelling is this image's only if no image has its very name.
    owned = {file for image, file in files.items() if file and file.stem == image.stem}
    for image, file in files.items():
        if file in owned and file.stem != image.stem:
            files[image] = None
    if not any(files.values()):
        raise wb.InputError(
            f"no image in {root} has a .txt file, in a `labels` folder or beside it. "
            "Set `labels` to their folder."
        )
    _refuse_unread(files, label_folders)
    return files


def labels_folder(images: Path) -> Path:
    """The same path with `labels` for its last `images`, in any case, if that holds labels."""
    for above in (images, *images.parents):
        if above.name.lower() in _IMAGE_FOLDERS:
            labels = subfolder(above.parent, "labels")
            twin = labels and labels / images.relative_to(above)
            return twin if twin and tools.list_images(twin, [".txt"]) else images
    return images


def subfolder(folder: Path, name: str) -> Path | None:
    """The folder of this name, in any case."""
    spellings = (folder / spelling for spelling in (name, name.title(), name.upper()))
    return next((path for path in spellings if path.is_dir()), None)


def _refuse_unread(files: Mapping[Path, Path | None], label_folders: Mapping[Path, Path]) -> None:
    unlabelled = [image for image, file in files.items() if file is None]
    if not unlabelled:
        return
    taken = set(files.values())
    labelled_folders = {image.parent for image, file in files.items() if file}
    unread: set[Path] = set()
    for folder in {image.parent for image in unlabelled}:
        if folder in labelled_folders or label_folders[folder] != folder:
            unread.update(_without_an_image(label_folders[folder], folder))
    # A folder without any labels may have them in a neighbour of another name.
    lonely = {
        (image.parent.parent, image.stem)
        for image in unlabelled
        if image.parent not in labelled_folders
    }
    for above in {above for above, _ in lonely}:
        unread.update(file for file in above.glob("*/*.txt") if (above, file.stem) in lonely)
    orphans = sorted(file for file in unread if file not in taken and _holds_boxes(file))
    # A few of each are left behind in most datasets, unless the names show that they are pairs.
    few = min(_MOST_STRAYS, _MOST_STRAYS_SHARE * len(files))
    if min(len(unlabelled), len(orphans)) > few or _look_paired(unlabelled, orphans):
        raise wb.InputError(
            f"{len(unlabelled)} of the images have no label file, such as {unlabelled[0]}, while "
            f"{len(orphans)} label files have no image, such as {orphans[0]}. Give each its image's "
            "name, in a folder `labels` beside `images`. An image with no objects may have an "
            "empty file."
        )


def _without_an_image(labels: Path, images: Path) -> list[Path]:
    """Return the label files that have no image in the folder, whichever images are in use."""
    finder = Finder(images)
    return [file for file in labels.glob("*.[tT][xX][tT]") if not finder.has_image(file.stem)]


def _holds_boxes(file: Path) -> bool:
    _, first_line = next(lines_of(file), ("", ""))
    return not file.name.startswith(".") and bool(_ROW.fullmatch(first_line))


def _look_paired(images: Sequence[Path], files: Sequence[Path]) -> bool:
    """Whether a name is the other with something added, as in `1a2b-cat.txt` or `cat.jpg.txt`."""
    stems = ((image.stem, file.stem) for image in images for file in files)
    for pair in stems:
        short, long = sorted(pair, key=len)
        if short in long and re.fullmatch(rf"(.+[-_. ])?{re.escape(short)}([-_. ].+)?", long):
            return True
    return False
