import json
import random

import pytest

from teachsafe.core.text import decode

WESTERN = ["Öne", "Zoë", "José García", "Müller", "Søren Ærø", "O’Brien", "€", "±", "–", "µ", "Ann"]
OTHER = ["Łukasz", "Nguyễn Văn", "名前二", "Бета Два", "محمد", "∞", "−0.5", "━━", "😀"]


def samples(words):
    """Sheets, logs and notebooks, from one line to many, with a word in random places."""
    rng = random.Random(0)
    for word in words:
        for lines in (1, 3, 200):
            cells = [rng.choice([word, f"{rng.random():.3f}"]) for _ in range(lines)] + [word]
            yield "Student;ID\r\n" + "".join(f"{cell};7\r\n" for cell in cells)
            yield "loss\n" + "\n".join(cells) + rng.choice(["", "\0" * 40])
            yield json.dumps({"source": ["# coding: latin-1", *cells]}, ensure_ascii=False)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_unicode_is_never_taken_for_something_else(encoding):
    for text in samples(WESTERN + OTHER):
        assert decode(text.encode(encoding)) == text


def test_windows_1252_is_read():
    for text in samples(WESTERN):
        assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    "encoding, names", [("utf-8", WESTERN + OTHER), ("cp1252", WESTERN)], ids=["utf-8", "cp1252"]
)
def test_a_text_as_short_as_a_file_name_is_read(encoding, names):
    for name in ["", *names, *(f"{name}.ipynb" for name in names)]:
        assert decode(name.encode(encoding)) == name


def test_bytes_of_no_known_encoding_leave_the_rest_readable():
    assert decode("名前 loss=1".encode("shift_jis") + b"\x81").endswith(" loss=1\x81")
    assert decode(b"\xef\xbb\xbf" + "{Öne}".encode("cp1252")) == "{Öne}"
