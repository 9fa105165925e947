"""A browser, and finding things on the report and the dashboard."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

HOSTILE = "</script><img src=x onerror=document.title=1>"

# Without these, Chromium calls its maker's servers.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*_QUIET, "--disable-gpu"])


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def plotted(chart):
    """A chart's series, once it has been drawn."""
    chart.locator("canvas").wait_for()
    return chart.evaluate("chart => chart.plot.data")


def point_at(chart, share):
    """Move the mouse to that share of a chart's width."""
    area = chart.locator(".u-over")
    area.hover(position={"x": share * area.bounding_box()["width"], "y": 60})


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
