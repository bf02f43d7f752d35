"""Tells whether a stored result still holds, so that its notebook need not run again."""

import hashlib
import sys

from teachsafe.core.package import NOTEBOOK_LAYERS, files_to_ship
from teachsafe.grading.marking.exam import Exam
from teachsafe.grading.notebooks.handout import Handout


class Fingerprints:
    """Hashes everything that a score depends on: the notebook, and the conditions of the run."""

    def __init__(self, exam: Exam, handout: Handout) -> None:
        import torch

        settings = [exam.seed, exam.timeout, exam.sandbox.gpus, bool(exam.sandbox.landlock)]
        versions = [torch.__version__, sys.version_info[:2]]
        code = [handout.path, *files_to_ship(*NOTEBOOK_LAYERS, "grading")]
        self._conditions = _hash(*settings, *versions, *(path.read_bytes() for path in code))

    def of(self, notebook_digest: str) -> str:
        return _hash(self._conditions, notebook_digest)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
