"""Brings a record of an earlier format up to date.

A record is recognised by its own fields, not by the folder's format number. So one that is never
saved again, or that a killed run left behind, still opens.
"""

from typing import Any

from teachsafe.grading.remarks import Kind

FORMAT = 2
# Format 1 had four lists of text. For each: the kind of its remarks, and whether they need review.
FORMAT_1_LISTS = {
    "file_doubts": (Kind.FILES, True),
    "file_notes": (Kind.FILES, False),
    "doubts": (Kind.CODE, True),
    "notes": (Kind.CODE, False),
}


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """Returns a stored record's fields as the present format has them."""
    return fields if "remarks" in fields else _from_format_1(fields)


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    remarks = [
        {"kind": Kind.LATE if text == "late" else kind, "text": text, "needs_review": needs_review}
        for name, (kind, needs_review) in FORMAT_1_LISTS.items()
        for text in fields.get(name, [])
    ]
    unchanged = {name: value for name, value in fields.items() if name not in FORMAT_1_LISTS}
    return {**unchanged, "remarks": remarks}
