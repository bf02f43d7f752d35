"""The first cell of a published notebook, which carries the parts of the package that it needs."""

import base64
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode

import teachsafe
from teachsafe.core.links import BOOK_URL_VARIABLE
from teachsafe.core.package import PACKAGE
from teachsafe.publish import partial_copy
from teachsafe.publish.dependencies import HOMES, files_for, names_in

LINE_LENGTH = 960  # Of the packed files. Editors stall on one huge line, and readers on thousands.

TOOLS = {name for name, home in HOMES.items() if home.startswith("teachsafe.toolkit.")}
# These pages ask the learner to debug a run by any means, so they carry tools that they never name.
UNNAMED_TOOLS = {
    "your-own-run": TOOLS,
    "mystery_runs": {"teachsafe.examine", "teachsafe.find_nonfinite", "teachsafe.watch"},
}
# The first word of inline code: `watch`, `examine(model, ...)` or `teachsafe scan FOLDER`.
NAMED_IN_TEXT = re.compile(r"`(?:teachsafe )?(\w+)")

# The grader, that of release 1 included, skips this cell by its title, by the name `_set_up` and
# by the zip's first bytes. Any other statement at the top level would be taken for the student's.
TEMPLATE = """\
# @title Set-up: run this first (teachsafe {version})
# Unpacks the course's helpers into a temporary folder. It installs and downloads nothing.
def _set_up(package):
    import base64, importlib.util, io, os, pathlib, sys, tempfile, zipfile

    site = os.environ.setdefault("{variable}", {site!r})
    found = importlib.util.find_spec("teachsafe")
    if found is None or found.origin is None:  # A mere folder of that name has no origin.
        folder = tempfile.mkdtemp(prefix="teachsafe-setup-")
        sys.path.insert(0, folder)
        sys.modules.pop("teachsafe", None)
    else:
        folder = pathlib.Path(found.origin).parents[1]
        if not folder.name.startswith("teachsafe-setup-"):  # Else add to an earlier set-up's files.
            print("Set-up is done. This notebook uses the teachsafe that is installed here.")
            return
    zipfile.ZipFile(io.BytesIO(base64.b64decode(package))).extractall(folder)
    importlib.invalidate_caches()
    from teachsafe.publish.partial_copy import explain_what_is_missing

    explain_what_is_missing(site)
    print("Set-up is done. Run the cells below in order.")


_set_up({package})"""


def setup_source(cells: Sequence[NotebookNode], page: str, site: str) -> str:
    """Returns the code of the set-up cell for a page's cells, and a site at this address."""
    packed = _pack(carried_files(cells, page))
    lines = [f'"{packed[at : at + LINE_LENGTH]}"' for at in range(0, len(packed), LINE_LENGTH)]
    return TEMPLATE.format(
        version=teachsafe.__version__,
        variable=BOOK_URL_VARIABLE,
        site=site,
        package="\n        ".join(lines),
    )


def carried_files(cells: Sequence[NotebookNode], page: str) -> set[Path]:
    """Returns what the code needs, and the tools that the text may lead a learner to try."""
    names = {partial_copy.__name__, *UNNAMED_TOOLS.get(Path(page).stem, ())}
    for cell in cells:
        names |= names_in(cell.source)
        if cell.cell_type == "markdown":
            names |= TOOLS & {f"teachsafe.{word}" for word in NAMED_IN_TEXT.findall(cell.source)}
    return files_for(names)


def _pack(files: set[Path]) -> str:
    """Zips the files, as base64. The same source gives the same bytes in every build."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(files):
            entry = zipfile.ZipInfo(path.relative_to(PACKAGE.parent).as_posix())
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED, 9)
    return base64.b64encode(buffer.getvalue()).decode("ascii")
