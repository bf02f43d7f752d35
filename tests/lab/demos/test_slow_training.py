import os
import warnings

import pytest

from teachsafe.lab.demos import slow_training


@pytest.mark.filterwarnings("error")
def test_quiet_hides_notices_and_gives_stderr_back_after_an_error(capfd):
    with pytest.raises(KeyError), slow_training.quiet():
        os.write(2, b"notice")
        warnings.warn("notice", stacklevel=1)
        raise KeyError
    os.write(2, b"heard")
    assert capfd.readouterr().err == "heard"
