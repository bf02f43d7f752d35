"""The students' scratch folders, and the disk that they share."""

import contextlib
import errno
import os
import shutil
import tempfile
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.grading import limits

PATH_CHARACTERS = 2000  # A folder much deeper than this could not be listed.
# With less room, a file of a permitted size could fail to fit and be gone before anybody looks.
ROOM_BYTES = limits.FILE_BYTES


class NoRoom(InputError):
    """The disk is full. That is no student's fault, so it must not become anybody's score."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__(
            f"the disk that holds {folder} is full, or nearly; free some space or set TMPDIR to "
            "another disk, then run the command again, and it goes on from here."
        )


def make_folder(parent: Path | None = None) -> Path:
    """Makes a new folder, by default among the system's temporary files."""
    try:
        return Path(tempfile.mkdtemp(prefix="teachsafe-", dir=parent)).resolve()
    except OSError as error:
        # Python says that there is no temporary folder if it cannot write to any.
        if _is_disk_full(error) or (parent is None and isinstance(error, FileNotFoundError)):
            raise NoRoom(parent.parent if parent else "the temporary files") from None
        raise


def remove_folder(folder: Path) -> None:
    """Removes as much of a folder as it can, whatever a student left in it."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)


def require_room(home: Path) -> None:
    """Raises NoRoom if a student's code could fail to save a file in a folder inside `home`."""
    try:
        # A quota, or a lack of inodes, does not show in the free space.
        with tempfile.TemporaryFile(dir=home, buffering=0) as trial:
            trial.write(b"x")
    except OSError as error:
        if _is_disk_full(error):
            raise NoRoom(home.parent) from None
        raise
    if shutil.disk_usage(home).free < ROOM_BYTES:
        raise NoRoom(home.parent)


def is_over_its_limit(scratch: Path) -> bool:
    """Whether one notebook has written more, or more files, than it may."""
    folders, count, size = [str(scratch)], 0, 0
    while folders:
        if len(folder := folders.pop()) > PATH_CHARACTERS:
            return True
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                if count > limits.SCRATCH_FILES or size > limits.SCRATCH_BYTES:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return False


def _is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)
