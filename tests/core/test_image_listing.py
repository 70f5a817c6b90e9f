"""Which files of a folder count as its images, and in what order."""

from support import touch
from washboard import tools
from washboard_plugins.tasks.classification.folders import Folders


def test_stray_files_are_passed_over(tmp_path):
    touch(
        tmp_path, ("b.JPG", "a/c.png", "._b.JPG", "Thumbs.db", ".thumbs/d.png", "__MACOSX/._e.png")
    )
    assert tools.list_images(tmp_path) == [tmp_path / "a/c.png", tmp_path / "b.JPG"]


def test_a_linked_folder_is_followed_but_no_image_is_listed_twice(tmp_path):
    touch(tmp_path, ("data/dog/1.png", "elsewhere/2.png", "other.png"))
    links = {"data/cat": "elsewhere", "data/latest": "data/dog", "elsewhere/loop": "elsewhere"}
    for link, target in (links | {"data/up": "."}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    data = tmp_path / "data"
    assert tools.list_images(data) == [data / "cat/2.png", data / "dog/1.png"]


def test_a_macs_archive_adds_no_class(tmp_path):
    touch(tmp_path, ("cat/1.jfif", "dog/1.png", "__MACOSX/cat/._1.jfif"))
    data = Folders(path=tmp_path).read()
    assert [sample.id for sample in data.samples] == ["cat/1.jfif", "dog/1.png"]
    assert data.facts == {"classes": ("cat", "dog")}


def test_files_sort_alike_on_every_platform(tmp_path):
    names = ["B.png", "a/z.png", "a-b.png", "a.png"]
    touch(tmp_path, names)
    assert tools.list_images(tmp_path) == [tmp_path / name for name in names]
