from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise

import pytest
from browser import measure_in_browser

from unstall.render import plot, render
from unstall.render.html import MAX_FINDINGS
from unstall.report import Chart, Series

MEASURES = """
    marked: all("mark").map((mark) => mark.innerText),
    bars: all("td .bar").map((bar) => +(width(bar.firstChild) / width(bar)).toFixed(2)),
    lines: all("polyline").filter((line) => width(line) > 100).length,
    images: page.images.length,
    heading: all(".finding h2")[0].innerText,
"""


@pytest.fixture
def in_browser(tmp_path):
    return lambda report, width: measure_in_browser(
        render(report, "html"), MEASURES, tmp_path, width
    )


class Elements(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)


def test_a_browser_draws_the_page_at_a_phone_s_width(report, in_browser):
    assert in_browser(report, width=380) == {
        "overflow": 0,
        "marked": ["tf.Session(graph=graph)", "x.item()"],
        "bars": [0.75, 0.25],
        "lines": 2,
        "images": 0,
        "fetched": 0,
        "console": [],
        "heading": "HIGH a Session is opened for every batch",
    }


def test_a_browser_shows_markup_as_text(report_of_markup, in_browser):
    page = in_browser(report_of_markup, width=1000)
    assert page["images"] == 0
    assert "<img src=x onerror=alert(1)>" in page["heading"]


def test_text_adds_no_element_and_nothing_is_fetched(report_of_markup):
    text = render(report_of_markup, "html")
    elements = Elements(text)
    assert not elements.tags & {"img", "script", "link", "iframe"}
    assert not elements.attributes & {"src", "onerror"}
    assert "://" not in text


def test_a_long_report_is_capped_with_a_notice(report):
    text = render(replace(report, findings=report.findings[:1] * (MAX_FINDINGS + 1)), "html")
    assert text.count("<article") == MAX_FINDINGS
    assert f"first {MAX_FINDINGS} of {MAX_FINDINGS + 1} findings" in text


def laid_out(points, log_log=False):
    return plot.lay_out(Chart("", "", "", (Series("", tuple(points)),), log_log))


def test_a_power_law_is_straight_on_log_axes():
    markers = laid_out([(n, n * n) for n in (10, 30, 200, 5000)], log_log=True).lines[0].markers
    slopes = [(b.y - a.y) / (b.x - a.x) for a, b in pairwise(markers)]
    assert slopes == pytest.approx([slopes[0]] * 3, rel=0.01)


@pytest.mark.parametrize("log_log", [False, True])
@pytest.mark.parametrize(
    "points",
    [
        [(1, 1)],
        [(5, 3), (6, 3)],
        [(0, 0), (1, -2), (2, float("nan")), (3, float("inf")), (4, 1)],
        [(1e-9, 1e-9), (1e12, 1e15)],
        [(1.7e9, 0.011), (1.7e9 + 0.001, 0.012)],
    ],
)
def test_awkward_points_stay_inside_the_axes(points, log_log):
    layout = laid_out(points, log_log)
    assert 1 <= len(layout.x_ticks) <= 12
    assert 1 <= len(layout.y_ticks) <= 12
    assert layout.lines[0].markers
    for marker in layout.lines[0].markers:
        assert plot.LEFT <= marker.x <= plot.RIGHT
        assert plot.TOP <= marker.y <= plot.BOTTOM


def test_a_long_series_is_thinned_but_keeps_its_spike():
    layout = laid_out((step, 100 if step == 33_333 else 1) for step in range(100_000))
    heights = [float(point.split(",")[1]) for point in layout.lines[0].points.split()]
    assert len(heights) <= 1200
    assert min(heights) == plot.TOP


def test_a_chart_with_nothing_to_draw_says_so(report):
    chart = Chart("Empty", "n", "s", (Series("zero", ((0, 0),)),), log_log=True)
    assert "no points to draw" in render(replace(report, sections=(chart,)), "html")


def test_the_browser_would_show_a_refused_request(report, tmp_path):
    page = render(report, "html").replace("<main>", '<main><img src="https://unstall.invalid/">')
    assert measure_in_browser(page, "", tmp_path, 380)["console"]
