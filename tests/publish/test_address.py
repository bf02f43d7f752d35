from teachsafe.publish.address import Address, find_address


def test_address(monkeypatch):
    assert find_address("https://github.com/executablebooks/jupyter-book") == Address()
    assert Address().colab("notebooks/a.ipynb") is None
    assert find_address("git@github.com:Owner/a.b.git").site == "https://owner.github.io/a.b"
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/owner.github.io")
    assert find_address("").site == "https://owner.github.io"
    monkeypatch.setenv("TEACHSAFE_BOOK_URL", "https://example.org/book/")
    assert find_address("https://github.com/a/b/") == Address("a/b", "https://example.org/book")
