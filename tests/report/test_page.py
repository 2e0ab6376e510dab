import shutil

import numpy as np
import pytest
from simulated import frame, houses, straight

import leastwise as lw

HOSTILE = "</style><script>alert(1)</script> $x^{$"


def page_of(result, folder):
    result.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_first_screen_and_its_figures(compared, tmp_path):
    page = page_of(compared, tmp_path)
    assert f"± {compared.estimate.mae:,.0f}" in page and "less error" in page and len(page) < 2e6
    importance = compared.diagnostics.importance
    assert set(list(importance)[:2]) == {"area", "town"} and abs(importance["luck"]) < 0.02 * importance["area"]


def test_advice_follows_from_the_table(tmp_path):
    X, y = straight(2000, 3)
    page = page_of(lw.compare(frame(X, y), "y", effort="quick"), tmp_path)
    assert "A simpler model is nearly as good" in page and "Better columns would help more" in page
    page = page_of(
        lw.compare(frame(X, y).assign(copy=2 * y, twin=X[:, 0] + X[:, 1] / 50)[:200], "y", effort="quick"), tmp_path
    )
    assert "Check &#39;copy&#39;" in page and "say nearly the same" in page
    page = page_of(lw.compare(frame(straight(30, 60)[0], np.sin(np.arange(30))), "y", effort="quick"), tmp_path)
    assert "wider than it is long" in page and "Not reliably" in page


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "table",
    [houses(5), houses(40).assign(price=1.0), houses(60)[["town", "price"]]],
    ids=["tiny", "constant", "no numbers"],
)
def test_awkward_tables_get_a_report(tmp_path, table):
    assert "Leaderboard" in page_of(lw.compare(table, "price", effort="quick"), tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    table = houses(300).replace({"Ashby": HOSTILE}).rename(columns={"area": HOSTILE, "price": "<b>price"})
    page_of(lw.compare(table, "<b>price", effort="quick"), tmp_path)
    with sync_playwright() as driver:
        browser, address = (
            driver.chromium.launch(executable_path=shutil.which("chromium")),
            (tmp_path / "report.html").as_uri(),
        )
        for width in (1200, 360):
            page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
            page.on("console", lambda message, found=complaints: found.append(message.text))
            page.on("request", lambda request, found=requests: found.append(request.url))
            page.goto(address)
            assert not complaints and [url for url in requests if not url.startswith("data:")] == [address]
            assert page.inner_text("h1") == "Predicting <b>price" and HOSTILE in page.inner_text(".cards")
            assert page.evaluate("[document.scripts.length, document.documentElement.scrollWidth]") == [0, width]
            assert page.evaluate(
                "document.images.length > 10 && [...document.images].every(image => image.naturalWidth > 0)"
            )
