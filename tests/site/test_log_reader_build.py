"""How the build comes by the log reader's Python, and what it does without it."""

import hashlib
import os

import pytest
from sphinx.errors import SphinxError

from project import text_of
from teachsafe.publish import browser_python, log_reader

CONTENT = "the pinned file"
PIN = {
    "requirement": "tool@1",
    "file": "tool-1.tgz",
    "sha256": hashlib.sha256(CONTENT.encode()).hexdigest(),
}


@pytest.fixture
def npm(tmp_path, monkeypatch):
    """npm(script) puts a stand-in on the path, whose $4 is the folder to fetch into."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(script):
        (tmp_path / "npm").write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        os.chmod(tmp_path / "npm", 0o755)

    return install


def test_a_file_is_fetched_once_and_again_only_if_it_is_damaged(npm, tmp_path):
    delivers = f'printf "{CONTENT}" > "$4/tool-1.tgz"'
    npm(delivers)
    path = browser_python._fetched(PIN, tmp_path / "downloads")
    npm("echo 'npm error no network' >&2; exit 1")
    assert text_of(browser_python._fetched(PIN, path.parent)) == CONTENT
    path.write_bytes(b"damaged")
    with pytest.raises(browser_python.Unavailable, match="tool@1.*no network"):
        browser_python._fetched(PIN, path.parent)
    npm(delivers)
    assert text_of(browser_python._fetched(PIN, path.parent)) == CONTENT


def test_another_file_than_the_pinned_one_stops_the_build(npm, tmp_path):
    npm('printf "another file" > "$4/tool-1.tgz"')
    with pytest.raises(SphinxError, match="not the file that"):
        browser_python._fetched(PIN, tmp_path / "downloads")
    assert not any((tmp_path / "downloads").iterdir())


def test_without_npm_the_page_says_how_to_get_the_reader_but_ci_fails(npm, tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    html = log_reader.write_reader(tmp_path / "downloads", tmp_path / "site")
    assert "install npm" in html and "<button" not in html
    monkeypatch.setenv("CI", "true")
    with pytest.raises(SphinxError, match="required in CI, but npm is not installed"):
        log_reader.write_reader(tmp_path / "downloads", tmp_path / "site")


def test_the_browser_reads_files_with_the_versions_that_the_command_is_tested_with():
    pinned = {wheel["requirement"] for wheel in browser_python.PINS["wheels"]}
    tested = text_of("requirements.txt").splitlines()
    readers = {line for line in tested if line.startswith(("charset-normalizer=", "tensorboard="))}
    assert len(readers) == 2 and readers <= pinned
