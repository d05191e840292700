#!/usr/bin/env python3
"""Opens reports in a real browser.

    checks/report/check.py target/release/toolspool [--screenshots DIRECTORY]

Needs `chromium` and `chromedriver` on the PATH, and the packages in requirements.txt.
"""

import argparse
import base64
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from checks.report.stores import REFUSED, SECRET, Store, fill, test_log

WIDTHS = {"wide": 1280, "narrow": 375}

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


class Browser:
    def __init__(self) -> None:
        chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
        assert chromium and chromedriver, "chromium and chromedriver must be on the PATH"
        options = ChromeOptions()
        options.binary_location = chromium
        quiet = "gpu quic background-networking component-update sync dev-shm-usage"
        flags = ["--headless", "--no-first-run", "--hide-scrollbars", *(f"--disable-{name}" for name in quiet.split())]
        for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = Chrome(options, ChromeService(chromedriver))
        self.driver.get("about:blank")

    def command(self, name: str, **parameters: object) -> dict[str, Any]:
        return dict(self.driver.execute_cdp_cmd(name, parameters))

    def evaluate(self, script: str) -> list[Any]:
        return list(self.driver.execute_script(script))

    def log(self, kind: str) -> list[dict[str, str]]:
        return list(self.driver.execute("getLog", {"type": kind})["value"])

    def texts(self, selector: str) -> list[str]:
        return self.evaluate(f"return [...document.querySelectorAll('{selector}')].map(it => it.textContent)")

    def open(self, page: Path, scheme: str = "light", width: int = WIDTHS["wide"]) -> None:
        """Loads a page, which must ask for nothing else and draw no complaint."""
        self.command("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.command("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.log("performance")
        self.log("browser")
        self.driver.get(page.as_uri())
        events = [json.loads(entry["message"])["message"] for entry in self.log("performance")]
        requests = [it["params"]["request"]["url"] for it in events if it["method"] == "Network.requestWillBeSent"]
        assert requests == [page.as_uri()], requests
        complaints = self.log("browser")
        assert not complaints, complaints

    def save(self, path: Path) -> None:
        clip = {**self.command("Page.getLayoutMetrics")["cssContentSize"], "scale": 1}
        shot = self.command("Page.captureScreenshot", captureBeyondViewport=True, clip=clip)
        path.write_bytes(base64.b64decode(shot["data"]))


def luminance(colour: list[int]) -> float:
    linear = [value / 255 / 12.92 if value <= 10 else ((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour]
    return float(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2])


def looks_right(browser: Browser, page: Path, screenshots: Path | None) -> None:
    for scheme in ("light", "dark"):
        for layout, width in WIDTHS.items():
            browser.open(page, scheme, width)
            if screenshots:
                browser.save(screenshots / f"{page.stem}-{scheme}-{layout}.png")
            case = (page.name, scheme, layout)
            assert browser.evaluate("return [document.documentElement.scrollWidth]") == [width], case
            for element, ink, paper in browser.evaluate(COLOURS):
                darker, lighter = sorted([luminance(ink), luminance(paper)])
                assert (lighter + 0.05) / (darker + 0.05) >= LEAST_CONTRAST, (case, element, ink, paper)
                assert (luminance(paper) < luminance(ink)) == (scheme == "dark"), (case, element)


def marks_are_on_the_shown_lines(browser: Browser, store: Store) -> None:
    log = test_log(20_000)
    answer = store.keep("marked.log", log)
    browser.open(store.report("marked", answer["receipt"]["id"]))
    assert browser.texts("#view .text > div") == answer["text"].splitlines()

    lines = log.splitlines()
    listed = browser.evaluate(
        "return [...document.querySelectorAll('.line')].map(it => [+it.dataset.line, it.textContent, "
        "it.querySelector('mark') != null, it.checkVisibility()])"
    )
    assert all(lines[number - 1] == text for number, text, _, _ in listed)
    given = {re.sub(r" \[.*\]$", "", line) for line in answer["text"].splitlines()}
    shown = [number for number, line in enumerate(lines, 1) if line in given]
    assert [number for number, _, marked, visible in listed if marked and visible] == shown
    assert 0 < len(shown) < len(listed) and any("panicked" in lines[number - 1] for number in shown)


def works_without_javascript(browser: Browser, page: Path) -> None:
    browser.command("Emulation.setScriptExecutionDisabled", value=True)
    browser.open(page)
    fold = browser.driver.find_element(By.CSS_SELECTOR, "#original details")
    line = fold.find_element(By.CSS_SELECTOR, ".line")
    assert not line.is_displayed()
    fold.find_element(By.TAG_NAME, "summary").click()
    assert line.is_displayed()
    browser.driver.find_elements(By.CSS_SELECTOR, ".map rect")[-1].click()
    assert browser.driver.find_element(By.CSS_SELECTOR, ".line.shown:target").is_displayed()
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
        assert browser.texts(".line") == browser.texts("#view .text > div") == output
        for place in (".tallies .name", ".results .name > bdi", ".steps .badge", ".members bdi", ".subject h3"):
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
    height = "it => it.getBoundingClientRect().height"
    bars = {
        key: browser.evaluate(f"return [...document.querySelectorAll('.day .{name}')].map({height})")
        for key, name in [("produced_bytes", "produced"), ("shown_bytes", "shown"), ("read_back_bytes", "read-back")]
    }
    scale = max(bars["produced_bytes"]) / max(day["produced_bytes"] for day in days)
    for key, heights in bars.items():
        assert all(abs(pixels - day[key] * scale) < 1.5 for pixels, day in zip(heights, days, strict=True)), key


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolspool", type=Path)
    parser.add_argument("--screenshots", type=Path, help="keep a picture of each page in this directory")
    arguments = parser.parse_args()
    if arguments.screenshots:
        arguments.screenshots.mkdir(parents=True, exist_ok=True)
    browser = Browser()
    with browser.driver, tempfile.TemporaryDirectory() as directory:
        names = ("empty", "busy", "hostile")
        empty, busy, hostile = (Store(arguments.toolspool.resolve(), Path(directory, name)) for name in names)
        fill(busy)
        page = busy.report("busy")
        for shown in (page, empty.report("empty")):
            looks_right(browser, shown, arguments.screenshots)
        the_chart_is_to_scale(browser, busy, page)
        works_without_javascript(browser, page)
        looks_right(browser, withheld_text_stays_out(browser, busy), arguments.screenshots)
        looks_right(browser, hostile_text_stays_text(browser, hostile), arguments.screenshots)
        marks_are_on_the_shown_lines(browser, busy)
    print("the report passes in a browser")


if __name__ == "__main__":
    main()
