"""The name under which an LMS's bulk upload gives a file back to the right student.

The rules are those of `infer_comment_context_from_filename` in Canvas's source, and of
`is_valid_filename_for_import` in Moodle's.
"""

from teachsafe.grading.intake.collect import Submission
from teachsafe.grading.intake.lms_names import Source


def feedback_name(submission: Submission) -> str:
    """Returns the name for this student's feedback in feedback.zip, or "" if none would work."""
    origin = submission.uploads[-1].origin
    if origin.source is Source.MOODLE:
        # Moodle splits the name at each "_", and takes the second part for the id.
        name = origin.name.replace("_", " ").lstrip(".~") or "Participant"
        return f"{name}_{origin.student}_assignsubmission_file_feedback.html"
    # Canvas wants the number of a file in the present submission, so a link or a text will not do.
    numbered = [upload.origin for upload in submission.uploads if upload.origin.file_number]
    if not numbered:
        return ""
    origin = max(numbered, key=lambda each: (_is_notebook(each.original_name), each.file_number))
    start = "anon" if origin.is_anonymous else origin.name
    # It also shows the upload under that file's name, so a notebook must come back as a notebook.
    suffix = "ipynb" if _is_notebook(origin.original_name) else "html"
    return f"{start}_{origin.student}_{origin.file_number}_feedback.{suffix}"


def _is_notebook(filename: str) -> bool:
    return filename.lower().endswith(".ipynb")
