"""Turns the bytes of a user's file, or of a file's name, into text."""

import codecs
import json
import math

from charset_normalizer import from_bytes

# Excel's "CSV" in western Europe, and then an encoding in which any bytes are valid.
LEGACY_ENCODINGS = ["cp1252", "latin_1"]
# With a longer sample the library ranks encodings by how much the result looks like prose,
# and takes a UTF-8 log that holds "∞" for Windows-1252. With this one, validity decides.
SAMPLE_BYTES = 1


def decode(data: bytes) -> str:
    """Reads UTF-8, UTF-16 or UTF-32, with or without a byte order mark, or else Windows-1252."""
    data = data.removeprefix(codecs.BOM_UTF8)
    readings = from_bytes(
        data,
        cp_isolation=[json.detect_encoding(data), *LEGACY_ENCODINGS],
        steps=1,
        chunk_size=SAMPLE_BYTES,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    return str(readings.best())
