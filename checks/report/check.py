#!/usr/bin/env python3
"""Opens reports in a real browser.

    checks/report/check.py target/release/toolspool [--screenshots DIRECTORY]

Needs `chromium` and `chromedriver` on the PATH, and the packages in requirements.txt.
"""

import argparse
import json
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from checks.report import results
from checks.report.browser import Browser
from checks.report.stores import REFUSED, SECRET, Store, fill

WIDTHS = (320, 768, 1280)

#: WCAG's least contrast for body text.
LEAST_CONTRAST = 4.5

#: Every text's colour and the colour behind it, as the browser paints them.
COLOURS = """
const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
const paint = colours => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
};
const behind = node => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
const texts = [...document.querySelectorAll("body *:not(svg *)")]
    .filter(node => [...node.childNodes].some(child => child.nodeType == Node.TEXT_NODE));
const kinds = new Map(texts.map(node => [JSON.stringify([...behind(node), getComputedStyle(node).color]), node]));
return [...kinds].map(([layers, node]) => [node.outerHTML.slice(0, 80), paint(JSON.parse(layers)), paint(behind(node))]);
"""

#: The figures that spill out of their box or touch a neighbour, and the names that are too narrow to read.
CROWDED = """
const shown = selector => [...document.querySelectorAll(selector)].filter(it => it.checkVisibility());
const spills = it => it.scrollWidth > it.clientWidth + 1;
const textBox = it => { const range = new Range(); range.selectNodeContents(it); return range.getBoundingClientRect(); };
const touches = (a, b) => a.left < b.right + 2 && b.left < a.right + 2 && a.top < b.bottom && b.top < a.bottom;
const labels = shown(".number, .figure, .plot text").map(it => [it, textBox(it)]).filter(([, box]) => box.width);
const collides = ([it, box]) => labels.some(([other, otherBox]) => other != it && touches(box, otherBox));
return [
    ...shown(".number, .figure, .sizes dd, .card").filter(spills),
    ...labels.filter(collides).map(([it]) => it),
    ...shown("bdi").filter(it => textBox(it).height > 30 && textBox(it).width < 120),
].map(it => it.outerHTML.slice(0, 120));
"""


def luminance(colour: list[int]) -> float:
    linear = [value / 255 / 12.92 if value <= 10 else ((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour]
    return float(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2])


def looks_right(browser: Browser, page: Path, screenshots: Path | None) -> None:
    for scheme in ("light", "dark"):
        for width in WIDTHS:
            browser.open(page, scheme, width)
            if screenshots:
                browser.save(screenshots / f"{page.stem}-{scheme}-{width}.png")
            case = (page.name, scheme, width)
            assert browser.evaluate("return [document.documentElement.scrollWidth]") == [width], case
            assert not (crowded := browser.evaluate(CROWDED)), (case, crowded)
            for element, ink, paper in browser.evaluate(COLOURS):
                darker, lighter = sorted([luminance(ink), luminance(paper)])
                assert (lighter + 0.05) / (darker + 0.05) >= LEAST_CONTRAST, (case, element, ink, paper)
                assert (luminance(paper) < luminance(ink)) == (scheme == "dark"), (case, element)


def works_without_javascript(browser: Browser, page: Path) -> None:
    browser.command("Emulation.setScriptExecutionDisabled", value=True)
    browser.open(page)
    fold = browser.driver.find_element(By.CSS_SELECTOR, ".chosen .original details")
    line = fold.find_element(By.CSS_SELECTOR, ".line")
    assert not line.is_displayed()
    fold.find_element(By.TAG_NAME, "summary").send_keys(Keys.ENTER)
    assert line.is_displayed()
    browser.find(".chosen .map rect")[-1].click()
    assert browser.driver.find_element(By.CSS_SELECTOR, ".line.shown :target").is_displayed()
    browser.command("Emulation.setScriptExecutionDisabled", value=False)


def hostile_text_stays_text(browser: Browser, store: Store) -> Path:
    short = '"><img src=missing.png onerror=document.title=1>'
    output = [
        short,
        "</div></style></title><script>document.title=1</script>",
        "<link rel=stylesheet href=missing.css><iframe src=missing.html></iframe><svg onload=document.title=1>",
        "<!-- &lt; <plaintext>",
    ]
    with store.gateway() as turn:
        turn(short, f"{REFUSED}{short}|")
    page = store.report("hostile", store.keep(short, "\n".join(output))["receipt"]["id"])

    # Escaping must hold by itself, with the policy off.
    for bypass in (True, False):
        browser.command("Page.setBypassCSP", enabled=bypass)
        browser.open(page)
        assert browser.driver.title == "toolspool report"
        assert not browser.texts("script, img, link, iframe, plaintext, [onload], [onerror]")
        assert browser.texts(".chosen .line") == output
        for place in (".tallies .name", ".results a > bdi", ".steps .badge", ".members bdi", ".subject h3"):
            assert any(text.endswith(short) for text in browser.texts(place)), place

    # And so must the policy, had the escaping failed.
    broken = page.with_name("unescaped.html")
    broken.write_text(page.read_text().replace("<main>", "<main><script>document.title=1</script>"))
    browser.driver.get(broken.as_uri())
    assert browser.driver.title == "toolspool report"
    assert any("Content Security Policy" in entry["message"] for entry in browser.log("browser"))
    return page


def withheld_text_stays_out(browser: Browser, store: Store) -> Path:
    [batch] = store.batches("withheld")
    result = batch["results"][0]["id"]
    page = store.report("withheld", result)
    browser.open(page)
    assert SECRET not in page.read_text() and "--include-withheld" in browser.texts(".notice")[0]
    assert browser.texts(".timeline > li > .facts .badge") == ["withheld", "restored"]
    assert browser.texts(".steps .badge") == ["cyber", "cyber"]
    browser.open(store.report("asked", result, "--include-withheld"))
    assert SECRET in browser.texts(".line")[0]
    return page


def the_chart_is_to_scale(browser: Browser, store: Store, page: Path) -> None:
    days = json.loads(store.run("stats", "--json"))["days"]
    browser.open(page)
    first_day = date.fromisoformat(days[-1]["day"]) - timedelta(days=29)
    earlier = [day for day in days if date.fromisoformat(day["day"]) < first_day]
    assert earlier and f"leaves out {len(earlier)} earlier days" in browser.texts(".earlier")[0]
    days = days[len(earlier) :]
    height = "it => it.getBoundingClientRect().height"
    bars = {
        key: browser.evaluate(f"return [...document.querySelectorAll('.day .{name}')].map({height})")
        for key, name in [("produced_bytes", "produced"), ("shown_bytes", "shown"), ("read_back_bytes", "read-back")]
    }
    scale = max(bars["produced_bytes"]) / max(day["produced_bytes"] for day in days)
    for key, heights in bars.items():
        assert all(abs(pixels - day[key] * scale) < 1.5 for pixels, day in zip(heights, days, strict=True)), key


def the_outcomes_come_first(browser: Browser, page: Path) -> None:
    browser.open(page)
    assert browser.texts(".totals dt")[:2] == [
        "Failures shown that the client would have cut",
        "Conversations recovered",
    ]
    assert browser.texts(".outcomes .figure") == ["1", "2"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolspool", type=Path)
    parser.add_argument("--screenshots", type=Path, help="keep a picture of each page in this directory")
    arguments = parser.parse_args()
    if arguments.screenshots:
        arguments.screenshots.mkdir(parents=True, exist_ok=True)
    browser = Browser()
    with browser.driver, tempfile.TemporaryDirectory() as directory:
        names = ("empty", "busy", "hostile", "results")
        empty, busy, hostile, store = (Store(arguments.toolspool.resolve(), Path(directory, name)) for name in names)
        fill(busy)
        page = busy.report("busy")
        json_page = results.links_lead_into_one_line_of_json(browser, store)
        pages = [
            page,
            json_page,
            results.an_error_is_never_sent_until_it_is_read_or_polled(browser, store),
            empty.report("empty"),
            withheld_text_stays_out(browser, busy),
            hostile_text_stays_text(browser, hostile),
        ]
        for shown in pages:
            looks_right(browser, shown, arguments.screenshots)

        the_outcomes_come_first(browser, page)
        the_chart_is_to_scale(browser, busy, page)
        works_without_javascript(browser, page)
        results.the_largest_results_lead_to_their_views(browser, page)
        results.the_keyboard_reaches_every_link(browser, json_page)
        results.the_page_opens_at_the_named_result(browser, busy)
        results.marks_are_on_the_shown_lines(browser, store)
        results.overwritten_frames_were_not_shown(browser, store)
        results.a_long_line_is_folded_between_its_marks(browser, store)
        results.a_failure_that_no_view_showed_is_found(browser, store)
        results.each_cut_has_the_command_that_reads_it(browser, store)
        results.secrets_are_masked(browser, store)
    print("the report passes in a browser")


if __name__ == "__main__":
    main()
