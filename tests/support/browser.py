"""Reports in a real browser."""

from contextlib import contextmanager

from experiments import need, report
from playwright.sync_api import sync_playwright


@contextmanager
def opened(folder):
    """Opens the report. The page's `faults` list its errors, and its requests to anything outside it."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        page.faults = []

        def note_outside_request(request):
            if not request.url.startswith(("file:", "data:")):
                page.faults.append(request.url)

        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("console", lambda message: page.faults.append(message.text))
        page.on("request", note_outside_request)
        page.goto((report(folder) / "index.html").as_uri())
        yield page


def browse(folder):
    """Returns the text that the page shows as each menu goes through its choices. The page must also fit a phone."""
    with opened(folder) as page:
        shown = page.inner_text("main")
        for menu in page.locator("select:visible").all():
            for index in range(min(menu.locator("option").count(), 4))[::-1]:
                menu.select_option(index=index)
                shown += page.inner_text("main")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("[data-keys]:not([hidden])").count() <= page.locator(".switch").count()
        assert page.evaluate("window.hacked") is None
        assert page.faults == []
    return shown
