import warnings

from teachsafe.lab.demos import errors


def test_the_errors_page_shows_only_the_blocks_own_warnings(capsys):
    with errors.caught():
        warnings.warn_explicit("old", DeprecationWarning, "jupyter_client/session.py", 1)
        warnings.warn("unclosed", ResourceWarning, stacklevel=1)
        warnings.warn("mine", stacklevel=1)
    assert capsys.readouterr().out == "UserWarning: mine\n"
