"""A headless Chromium that opens reports."""

import base64
import json
import os
import shutil
from pathlib import Path
from typing import Any

from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

IS_TARGET_ON_SCREEN = """
const target = document.querySelector(":target"), box = target.getClientRects()[0];
return [target.contains(document.elementFromPoint(box.left + Math.min(box.width / 2, 20), box.top + 8))];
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

    def find(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def displayed(self) -> WebElement:
        """The one result that the page displays."""
        [result] = [result for result in self.find("article") if result.is_displayed()]
        return result

    def target(self) -> WebElement:
        """What the last link led to, which must be on the screen."""
        [target] = self.find(":target")
        assert self.evaluate(IS_TARGET_ON_SCREEN) == [True], target.text
        return target

    def open(self, page: Path, scheme: str = "light", width: int = 1280) -> None:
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
