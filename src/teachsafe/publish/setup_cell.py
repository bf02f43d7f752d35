"""The first cell of a published notebook, which carries the course's package inside it."""

import base64
import io
import zipfile
from functools import cache

import teachsafe
from teachsafe.core.links import BOOK_URL_VARIABLE
from teachsafe.core.package import NOTEBOOK_LAYERS, PACKAGE, files_to_ship

TEMPLATE = """\
# @title Set-up: run this first (teachsafe {version})
# Unpacks the course's helpers into a temporary folder. It installs and downloads nothing.
def _set_up(package):
    import base64, importlib.util, io, os, sys, tempfile, zipfile

    os.environ.setdefault("{variable}", {site!r})
    found = importlib.util.find_spec("teachsafe")
    if found is None or found.origin is None:  # A mere folder of that name has no origin.
        folder = tempfile.mkdtemp(prefix="teachsafe-")
        zipfile.ZipFile(io.BytesIO(base64.b64decode(package))).extractall(folder)
        sys.path.insert(0, folder)
        sys.modules.pop("teachsafe", None)


_set_up("{package}")"""


@cache
def packed_package() -> str:
    """Zips the package, as base64. The same source gives the same bytes in every build."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in files_to_ship(*NOTEBOOK_LAYERS):
            entry = zipfile.ZipInfo(path.relative_to(PACKAGE.parent).as_posix())
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED, 9)
    return base64.b64encode(buffer.getvalue()).decode("ascii")


def setup_source(site: str) -> str:
    """Returns the code of the cell, for a site at this address."""
    return TEMPLATE.format(
        version=teachsafe.__version__,
        variable=BOOK_URL_VARIABLE,
        site=site,
        package=packed_package(),
    )
