"""Packs a Gradescope autograder: two scripts, this package, and the notebook as handed out."""

import json
import zipfile
from importlib import metadata
from pathlib import Path

from teachsafe.core.links import book_url
from teachsafe.core.package import NOTEBOOK_LAYERS, PACKAGE, files_to_ship
from teachsafe.grading.template import Template

# What the checks and the sandbox import, by the name that pip knows and the one that Python does.
LIBRARIES = {
    **{name: name for name in ("torch", "numpy", "matplotlib", "pandas", "safetensors", "psutil")},
    "scikit-learn": "sklearn",
    "ipython": "IPython",
    "ipywidgets": "ipywidgets",
    "jinja2": "jinja2",
    "charset-normalizer": "charset_normalizer",
}

SETUP = """\
#!/usr/bin/env bash
# Leaves a Python with the libraries at /autograder/source/python.
set -euo pipefail
source=$(cd "$(dirname "$0")" && pwd)
[ -d "$source/teachsafe" ] || source=/autograder/source
cd "$source"

recent='import sys; sys.exit(sys.version_info < (3, 11))'
if python3 -c "$recent" && python3 -c 'import {modules}' 2>/dev/null; then
    python=$(command -v python3)
else
    python=python3
    python3 -c "$recent" || python=python3.11
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y "$python" "$python-venv" libseccomp2
    fi
    "$python" -m venv venv
    python=$source/venv/bin/python
    # PyPI's torch brings gigabytes of CUDA, so the CPU build is tried first.
    index=${{TORCH_INDEX-https://download.pytorch.org/whl/cpu}}
    if [ -n "$index" ]; then
        "$python" -m pip install --index-url "$index" "$(grep ^torch requirements.txt)" || true
    fi
    "$python" -m pip install -r requirements.txt
fi
printf '#!/usr/bin/env bash\\nexec %q "$@"\\n' "$python" > python
chmod +x python
"$python" -m compileall -q teachsafe
"""

RUN = """\
#!/usr/bin/env bash
# Gradescope copies this file to /autograder, beside source/, submission/ and results/.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
[ -d "$root/source" ] || root=$(dirname "$root")
python=$root/source/python
[ -x "$python" ] || python=python3
PYTHONPATH=$root/source exec "$python" -P -m teachsafe.grading.gradescope_run "$root"
"""


def write_autograder(target: Path, template: Template, timeout: float, seed: int | None) -> None:
    name = template.assignment
    settings = {"assignment": name, "timeout": timeout, "seed": seed, "book_url": book_url()}
    torch = metadata.version("torch").partition("+")[0]
    requirements = [f"torch=={torch}" if each == "torch" else each for each in LIBRARIES]
    files = {
        "setup.sh": SETUP.format(modules=", ".join(LIBRARIES.values())).encode(),
        "run_autograder": RUN.encode(),
        "requirements.txt": "\n".join([*requirements, ""]).encode(),
        "settings.json": json.dumps(settings, indent=1).encode(),
        f"teachsafe/exercises/{name}/{name}.ipynb": template.path.read_bytes(),
    }
    for path in files_to_ship(*NOTEBOOK_LAYERS, "grading"):
        files[path.relative_to(PACKAGE.parent).as_posix()] = path.read_bytes()
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as archive:
        for filename, data in files.items():
            entry = zipfile.ZipInfo(filename)
            entry.create_system = 3  # Unix, or the next line would be ignored.
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
