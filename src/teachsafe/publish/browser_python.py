"""Fetches Pyodide and the libraries of `diagnose`, and packs them for the site to serve."""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sphinx.errors import SphinxError

from teachsafe.core.package import PACKAGE, files_to_ship

PINS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
# package.json names Pyodide's licence and its source.
PYODIDE_FILES = [
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "pyodide-lock.json",
    "python_stdlib.zip",
    "package.json",
]
FETCH_SECONDS = 300
RETRIES = "1"  # A build without a network should not wait long to find that out.


class Unavailable(Exception):
    """A file is not among the downloads, and cannot be fetched. The message says why."""


def install(downloads: Path, target: Path) -> dict[str, int]:
    """Writes what the worker loads into `target`, and returns the bytes in each file."""
    pyodide = _fetched(PINS["pyodide"], downloads)
    bundles: dict[str, dict[str, bytes]] = defaultdict(dict, teachsafe=_own_files())
    for pin in PINS["wheels"]:
        bundles[pin["bundle"]] |= _wheel_files(_fetched(pin, downloads), pin.get("leave_out", []))
    target.mkdir(parents=True, exist_ok=True)
    with tarfile.open(pyodide) as archive:
        for member in archive:
            name = member.name.removeprefix("package/")
            if name in PYODIDE_FILES and (file := archive.extractfile(member)):
                (target / name).write_bytes(file.read())
    for bundle, files in bundles.items():
        with zipfile.ZipFile(target / f"{bundle}.zip", "w") as packed:
            for name, content in files.items():
                # A bare ZipInfo has a fixed date, so every build writes the same bytes.
                packed.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return {path.name: path.stat().st_size for path in sorted(target.iterdir())}


def _own_files() -> dict[str, bytes]:
    entry = [PACKAGE / "publish" / name for name in ("__init__.py", "in_browser.py")]
    paths = [*files_to_ship("core", "toolkit/diagnose"), PACKAGE / "toolkit/__init__.py", *entry]
    return {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in paths}


def _wheel_files(path: Path, leave_out: list[str]) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as wheel:
        return {
            name: wheel.read(name)
            for name in wheel.namelist()
            if "licenses/" in name or not any(fnmatchcase(name, each) for each in leave_out)
        }


def _fetched(pin: dict[str, Any], downloads: Path) -> Path:
    """Returns the pinned file, which is fetched unless a sound copy is there already."""
    path = downloads / pin["file"]
    if path.is_file() and _sha256(path) == pin["sha256"]:
        return path
    downloads.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=downloads) as folder:
        _run(_command(pin, folder), pin["requirement"])
        arrived = Path(folder, pin["file"])
        if not arrived.is_file() or _sha256(arrived) != pin["sha256"]:
            raise SphinxError(
                f"the download of {pin['requirement']} is not the file that "
                "browser_python.toml pins; check the registry, or the pin if you changed it."
            )
        return arrived.replace(path)


def _command(pin: dict[str, Any], folder: str) -> list[str]:
    """Both programs use the registry that they are configured with, and run no package's code."""
    if "platform" in pin:
        return [
            *(sys.executable, "-m", "pip", "download", pin["requirement"], "--dest", folder),
            *("--no-deps", "--only-binary", ":all:", "--retries", RETRIES),
            *("--platform", pin["platform"], "--python-version", PINS["python"]),
            "--disable-pip-version-check",
        ]
    npm = shutil.which("npm")
    if npm is None:
        raise Unavailable("npm is not installed")
    return [
        *(npm, "pack", pin["requirement"], "--pack-destination", folder),
        *("--ignore-scripts", "--fetch-retries", RETRIES, "--loglevel", "error"),
    ]


def _run(command: list[str], requirement: str) -> None:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=FETCH_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"fetching {requirement} took over {FETCH_SECONDS} seconds") from None
    if done.returncode:
        first_error = next((line for line in done.stderr.splitlines() if "err" in line.lower()), "")
        raise Unavailable(f"{requirement} could not be fetched ({first_error or 'no message'})")


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
