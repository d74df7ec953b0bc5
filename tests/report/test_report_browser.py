import os
import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from causalrep.report import figures, render

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]
# Pairs of labels that overlap, and labels that leave their figure.
CLASHES = """() => [...document.querySelectorAll("svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  const shared = (a, b) => Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top);
  const outside = (a) => a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom;
  return labels.flatMap(([text, a], k) =>
    outside(a) ? [text] : labels.slice(0, k).filter(([, b]) => shared(a, b) > 1).map(([other]) => [text, other]));
})"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("there is no chromium on PATH")
    assert chromium, "CI needs chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report. Any script error, dialog or request for more than the file fails the test."""
    page, file, faults = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith((file.as_uri(), "data:", "blob:")) or faults.append(sent.url))

    def opened(result):
        file.write_text(render(result), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert faults == []


def highlighted(page):
    in_graph = page.locator("svg .column.lit text:first-of-type").all_text_contents()
    return set(in_graph), set(page.locator("#loadings tr.lit td:first-child").all_text_contents())


def test_choosing_a_latent_highlights_its_columns(show, questionnaire):
    page = show(questionnaire(3, 2))
    page.locator("svg .latent", has_text="H1").click()
    assert highlighted(page) == ({"x1", "x2"}, {"x1", "x2"})
    opacity = "(column) => getComputedStyle(column).opacity"
    assert [page.locator("svg .column", has_text=x).evaluate(opacity) for x in ("x1", "x3")] == ["1", "0.25"]
    page.locator("svg .latent", has_text="H2").press("Enter")
    assert highlighted(page) == ({"x3", "x4"}, {"x3", "x4"})
    page.locator("#loadings button", has_text="H3").press("Space")
    assert highlighted(page) == ({"x5", "x6"}, {"x5", "x6"})
    page.keyboard.press("Escape")
    assert highlighted(page) == (set(), set())


def test_every_figure_saves_as_svg(show, odd_result):
    page, saved = show(odd_result), {}
    page.locator("svg .latent").click()
    for button in page.get_by_text("Save as SVG").all():
        with page.expect_download() as download:
            button.click()
        saved[download.value.suggested_filename] = ElementTree.canonicalize(from_file=download.value.path())
    assert saved == {f"{name}.svg": ElementTree.canonicalize(svg) for name, svg in figures(odd_result).items()}


def test_odd_names_stay_text(show, odd_result, odd_names):
    page = show(odd_result)
    assert set(odd_names) <= set(page.locator("#loadings td").all_inner_texts())
    assert page.locator("script").count() == 1


@pytest.mark.parametrize(
    ("latents", "items", "wording"),
    [(5, 10, "{}"), (30, 8, "{}"), (6, 5, "How much do you agree: at WORK I worry about Что-то 睡眠 most days ({})")],
)
def test_no_labels_overlap(show, questionnaire, latents, items, wording):
    page = show(questionnaire(latents, items, wording.format))
    assert page.locator("svg .column").count() == latents * items
    assert page.evaluate(CLASHES) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
