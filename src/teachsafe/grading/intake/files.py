"""Lists the files of a folder or a zip. Nothing is unpacked, so no name in a zip is ever a path."""

import contextlib
import io
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from teachsafe.core.errors import InputError
from teachsafe.core.text import decode
from teachsafe.grading import limits
from teachsafe.grading.remarks import Ungradable

CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "timestamp.txt"}
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)
PASSWORD_FLAG, UTF8_FLAG = 0x1, 0x800  # Of a zip's entry.


@dataclass(frozen=True)
class File:
    """A file in a folder or a zip, which is read only when it is needed."""

    parts: tuple[str, ...]  # Its path from the top of that folder or zip.
    size: int
    open: Callable[[], IO[bytes]] | None  # None stands for an empty folder.

    @property
    def name(self) -> str:
        return self.parts[-1]

    def read(self) -> bytes:
        """Returns its content, or raises Ungradable with the cause."""
        if self.open is None:
            raise Ungradable(f"the folder {self.name} is empty")
        if self.size > limits.NOTEBOOK_BYTES:
            raise Ungradable(
                f"{self.name} is larger than the limit of {limits.NOTEBOOK_BYTES // limits.MB} MB; "
                "clear its outputs and hand it in again"
            )
        try:
            with self.open() as stream:
                return stream.read(self.size + 1)
        except ZIP_ERRORS as error:
            cause = getattr(error, "strerror", None) or str(error)[: limits.ERROR_CHARACTERS]
            raise Ungradable(f"{self.name} cannot be read ({cause})") from None


def list_files(path: Path, leave_out: Path, stack: contextlib.ExitStack) -> list[File]:
    """Lists a folder, a zip or a single file. `stack` keeps a zip open while it may be read."""
    if path.is_dir():
        return _folder_files(path, leave_out)
    if not path.is_file():
        raise InputError(f"there is no file or folder {path}; check the path.")
    if not is_zip(path):
        return [File((_tidy_name(path.name),), path.stat().st_size, partial(_open, path))]
    try:
        return _zip_files(stack.enter_context(open(path, "rb")), path.name)
    except Ungradable as problem:
        raise InputError(
            f"{problem}; download it again, or unpack it and give the folder."
        ) from None


def is_zip(path: Path) -> bool:
    """Whether it is a zip by its suffix or, if it has none, by its content."""
    return path.is_file() and (
        path.suffix.lower() == ".zip" or (not path.suffix and zipfile.is_zipfile(path))
    )


def files_inside(file: File) -> list[File]:
    """Lists the files of a zip that a student handed in."""
    return _zip_files(io.BytesIO(file.read()), file.name)


def _folder_files(root: Path, leave_out: Path) -> list[File]:
    files: list[File] = []
    todo: list[tuple[Path, tuple[str, ...]]] = [(root, ())]
    while todo:
        folder, parts = todo.pop()
        try:
            paths = [path for path in sorted(folder.iterdir()) if not _is_clutter(path.name)]
        except OSError:
            if not parts:
                raise
            files.append(File(parts, 0, partial(_open, folder)))  # Reading it says why.
            continue
        before = len(files), len(todo)
        for path in paths:
            here = (*parts, _tidy_name(path.name))
            if parts and path.is_symlink():  # A student's link could lead to anybody's work.
                continue
            if path.is_dir():
                if path.resolve() != leave_out and not (path / "teachsafe.json").is_file():
                    todo.append((path, here))
            elif path.is_file():
                files.append(File(here, path.stat().st_size, partial(_open, path)))
        if len(parts) == 1 and before == (len(files), len(todo)):
            files.append(File(parts, 0, None))
    return files


def _zip_files(stream: IO[bytes], name: str) -> list[File]:
    try:
        archive = zipfile.ZipFile(stream)
    except ZIP_ERRORS:
        raise Ungradable(f"{name} is damaged or not a zip") from None
    entries = archive.infolist()
    if len(entries) > limits.ZIP_ENTRIES:
        raise Ungradable(f"{name} has more than the limit of {limits.ZIP_ENTRIES:,} entries")
    if sum(entry.file_size for entry in entries) > limits.ZIP_UNPACKED_BYTES:
        most = limits.ZIP_UNPACKED_BYTES // limits.GB
        raise Ungradable(f"{name} unpacks to more than the limit of {most} GB")
    files = []
    for entry in entries:
        steps = re.split(r"[/\\]", _entry_name(entry))
        parts = tuple(_tidy_name(step) for step in steps if step not in ("", ".", ".."))
        if parts and steps[-1] and not any(map(_is_clutter, parts)):
            files.append(File(parts, entry.file_size, partial(_open_entry, archive, entry)))
    return files


def _open(path: Path) -> IO[bytes]:
    return open(path, "rb")


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & PASSWORD_FLAG:
        raise ValueError("it has a password")
    # Python unpacks the other methods without a bound, whatever size the entry claims.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("its zip uses an unusual compression")
    return archive.open(entry)


def _entry_name(entry: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 names and do not say so."""
    if not entry.flag_bits & UTF8_FLAG:
        with contextlib.suppress(UnicodeError):
            return entry.filename.encode("cp437").decode("utf-8")
    return entry.filename


def _tidy_name(name: str) -> str:
    """The name as valid text, with accents composed and no control characters."""
    name = decode(name.encode("utf-8", "surrogateescape" if os.name == "posix" else "replace"))
    return re.sub(r"[\x00-\x1f\x7f]", " ", unicodedata.normalize("NFC", name))


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in CLUTTER
