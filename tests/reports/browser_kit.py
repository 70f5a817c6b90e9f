"""Finds a page's charts in a browser, and what they were given to draw."""

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 700}


def chart(page, title):
    return page.locator(f'.charts figure:has(figcaption:text-is("{title}")) .chart')


def lines(page, title):
    """What plotly was given to draw, without the bands, first series first."""
    return chart(page, title).evaluate("e => e.data.filter(trace => !trace.fill).reverse()")
