"""Reading users' text files, and writing files so that none is ever half there."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from washboard.errors import InputError


def read_text(path: Path) -> str:
    """A user's text file, in any of the encodings that editors and spreadsheets save."""
    from bs4 import UnicodeDammit

    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    if not content:  # the decoder would warn of an empty file
        return ""
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that takes the place of `path` once it is whole."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def safe_path(name: str) -> str:
    """A relative path that stays inside its folder and is legal on every system."""
    parts = PurePosixPath(re.sub(r'[<>:"\\|?*\x00-\x1f]', "_", name)).parts
    return "/".join(re.sub(r"^\.", "_", part) for part in parts if part != "/")


def unwritable(path: Path, error: OSError) -> InputError:
    cause = os.strerror(error.errno) if error.errno else error
    return InputError(
        f"Cannot write {path}: {cause}. Make room or choose another place, then run this "
        "again; finished work is kept."
    )


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system lifts the lock if this process dies."""
    import filelock

    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(
            f"Another run is writing to {folder}. Wait, or use another --out."
        ) from error
    except OSError as error:
        raise unwritable(folder, error) from error
    try:
        yield
    finally:
        lock.release()


def refuse_to_replace(folder: Path, names: Iterable[str], what: str) -> None:
    """Refuse to overwrite these files in a folder that is not `what`, such as a run."""
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder} is not {what}, and has its own {name}. Use another --out.")


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Report a failure to read one of Washboard's own files as damage."""
    try:
        yield
    except (OSError, KeyError, TypeError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"{path} is damaged, or is not from Washboard ({type(error).__name__}). Restore it; "
            "if it is kept in Git LFS, run `git lfs pull`."
        ) from error
