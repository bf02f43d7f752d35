import pytest


@pytest.fixture(autouse=True)
def unknown_address(monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    monkeypatch.delenv("TEACHSAFE_BOOK_URL", raising=False)
