"""The report of a simulated table with awkward names, as Chromium shows and prints it."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from legibility import charts_of, faults_in_charts, faults_on_paper, faults_on_screen, printed

import leastwise as lw

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

HOSTILE = "</style><script>alert(1)</script> $x^{$"
LONG = "the_department_in_which_the_order_was_first_entered_" * 3
TARGET = "<b>sales"
A4_WIDTH = 703  # in pixels, within the margins


def orders(n=840):
    random = np.random.default_rng(0)
    level = np.arange(n) % 28
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 200, n), "D")
    size = random.uniform(1, 9, n).round(2)
    sales = 3 * level + 9 * size + 30 * (when.day_of_week > 4) + when.day_of_year / 4 + random.normal(size=n)
    names = [f"{HOSTILE if k == 0 else LONG} {k}" for k in level]
    return pd.DataFrame({LONG: names, HOSTILE: size, "when": when, TARGET: -123_456_789 + 1000 * sales})


TABLE = orders()


@pytest.fixture(scope="module")
def result():
    return lw.compare(TABLE, TARGET, method=["linear", "ridge", "tree"])


@pytest.fixture(scope="module")
def address(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.report(path)
    return path.as_uri()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, address):
    page = browser.new_page()
    page.goto(address)
    yield page
    page.close()


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (1280, "screen"), (A4_WIDTH, "print")])
def test_no_text_is_clipped_or_overlaps(page, width, media):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert faults_on_screen(page) == []


def test_nor_inside_a_chart(page):
    assert faults_in_charts(page, charts_of(page)) == []


def test_nor_on_paper_where_the_leaderboard_is_whole(page, result):
    pdf = printed(page)
    assert faults_on_paper(pdf) == []
    assert result.leaderboard[-1].gap_text in "".join(sheet.extract_text() for sheet in pdf.pages)


@pytest.mark.parametrize(
    ("style", "fault"),
    [
        ("td { white-space: nowrap }", "clipped"),
        (".card { height: 2rem; overflow: hidden }", "clipped"),
        ("h1 { margin-bottom: -2rem }", "overlap"),
    ],
)
def test_a_fault_on_screen_is_found(page, style, fault):
    page.add_style_tag(content=style)
    assert any(found.startswith(fault) for found in faults_on_screen(page))


def test_faults_in_a_chart_are_found(page):
    charts = [chart.replace("9px", "30px") for chart in charts_of(page)]
    assert {found.partition(":")[0] for found in faults_in_charts(page, charts)} == {"clipped", "overlap"}


def test_faults_on_paper_are_found(page):
    page.add_style_tag(content="h1 { margin: 0 0 -2rem -1rem }")
    assert {found.partition(":")[0] for found in faults_on_paper(printed(page))} == {"clipped", "overlap"}


def test_it_needs_nothing_else_and_runs_nothing(page, address):
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("document.scripts.length") == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_text_stays_text(page):
    assert page.inner_text("h1") == f"Predicting {TARGET}"
    assert HOSTILE in page.inner_text(".cards")


def test_the_contents_lead_to_the_sections(page):
    links = page.locator("nav a").all()
    assert [page.inner_text(link.get_attribute("href")) for link in links] == page.locator(
        "main > h2"
    ).all_inner_texts()


def test_dark_mode_is_dark(page):
    page.emulate_media(color_scheme="dark")
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", colour))) < 50
    assert "invert" in page.evaluate("getComputedStyle(document.images[0]).filter")


def figure_titled(page, title):
    return page.locator(".effects figure").filter(has=page.get_by_text(title, exact=True))


def levels_shown(page, title):
    rows = figure_titled(page, title).locator(".levels > div").all()
    cells = [row.locator("> span").all_text_contents() for row in rows]
    return {label: float(mean.replace(",", "")) for label, _, mean in cells}


def curve_shown(page, title):
    points = re.findall(r"at (\S+): ([-\d,.]+)", figure_titled(page, title).locator("img").get_attribute("alt"))
    return {label: float(mean.replace(",", "")) for label, mean in points}


@pytest.fixture(scope="module")
def rows(result):
    return TABLE.iloc[result.diagnostics.averaged_rows - 1]


def test_every_level_has_the_models_own_mean_prediction(page, result, rows):
    expected = {level: result.model.predict(rows.assign(**{LONG: level})).mean() for level in set(TABLE[LONG])}
    assert levels_shown(page, LONG) == pytest.approx(expected, abs=1)


def test_so_has_each_point_of_a_curve(page, result, rows):
    shown = curve_shown(page, HOSTILE)
    expected = {size: result.model.predict(rows.assign(**{HOSTILE: float(size)})).mean() for size in shown}
    assert len(shown) == 16
    assert shown == pytest.approx(expected, abs=1)


def test_so_has_each_weekday(page, result, rows):
    mondays = rows.when - pd.to_timedelta(rows.when.dt.day_of_week, "D")
    weeks = [mondays + pd.Timedelta(days=day) for day in range(7)]
    expected = {days.iloc[0].day_name(): result.model.predict(rows.assign(when=days)).mean() for days in weeks}
    assert levels_shown(page, "when, by weekday") == pytest.approx(expected, abs=1)


def test_so_has_each_week_of_a_trend_which_is_no_zigzag(page, result, rows):
    def mean_in_week_around(day):
        week = pd.date_range(pd.Timestamp(day) - pd.Timedelta(days=3), periods=7)
        days = rows.when.dt.day_of_week.map(dict(zip(week.day_of_week, week, strict=True)))
        return result.model.predict(rows.assign(when=days)).mean()

    shown = curve_shown(page, "when, the trend")
    assert shown == pytest.approx({day: mean_in_week_around(day) for day in shown}, abs=1)
    assert np.diff(list(shown.values())).min() > 0
