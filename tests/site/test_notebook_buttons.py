import pytest
from playwright.sync_api import expect

from project import text_of


@pytest.mark.parametrize("source", ["book/06-overfitting", "exercises/ship_it/ship_it"])
def test_a_page_opened_from_disk_downloads_its_notebook(browser, site, source):
    name = f"{source.rpartition('/')[2]}.ipynb"
    address = (site / f"{source}.html").as_uri()
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(address)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download notebook").press("Enter")
        assert download.value.suggested_filename == name and page.url == address
        assert text_of(download.value.path()) == text_of(site / "notebooks" / name)
        instructions = page.locator(".ts-launch-help")
        expect(instructions).to_contain_text("File → Upload notebook")
        is_exercise = source.startswith("exercises/")
        assert ("run the cells in the notebook" in instructions.inner_text()) == is_exercise
