"""The addresses that release 1 put into notebooks, advice and feedback still lead somewhere."""

from functools import cache

from bs4 import BeautifulSoup

from project import text_of

ADDRESSES = text_of("tests/release1/frozen/addresses.txt").split()


@cache
def anchors(page):
    return {tag["id"] for tag in BeautifulSoup(text_of(page), "html.parser").select("[id]")}


def exists(site, address):
    path, _, anchor = address.partition("#")
    return (site / path).is_file() and (not anchor or anchor in anchors(site / path))


def test_every_page_notebook_and_section_is_still_there(site):
    assert [address for address in ADDRESSES if not exists(site, address)] == []
