import pytest

from teachsafe.core.numbers import parse_number


@pytest.mark.parametrize(
    "cell, mark, value",
    [
        ("3,49E+07", ",", 3.49e7),
        ("34\u00a0891,5", ",", 34891.5),
        ("\u22120.5", ".", -0.5),
        ("np.float32(0.25)", ".", 0.25),
        ("[0.25]", ".", 0.25),
        ("２．５", ".", 2.5),
    ],
)
def test_numbers_as_others_write_them(cell, mark, value):
    assert parse_number(cell, mark) == value
