"""Checks of the part of the page that says what became of one result."""

import json
import re
import shlex
from pathlib import Path

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from checks.report.browser import Browser
from checks.report.stores import Store, test_log

SHOWN = ".chosen mark:not(.read-back)"
READ_BACK = ".chosen mark.read-back"


def sizes(browser: Browser) -> dict[str, str]:
    """The figures of the displayed result, by their names."""
    pairs = browser.displayed().find_elements(By.CSS_SELECTOR, ".sizes div")
    return dict(pair.text.split("\n") for pair in pairs)


def marks_are_on_the_shown_lines(browser: Browser, store: Store) -> None:
    log = test_log(20_000)
    answer = store.keep("marked.log", log)
    browser.open(store.report("marked", answer["receipt"]["id"]))
    assert browser.texts(".chosen .view .text > div") == answer["text"].splitlines()

    lines = log.splitlines()
    listed = browser.evaluate(
        "return [...document.querySelectorAll('.chosen .line')].map(it => [+it.dataset.line, it.textContent, "
        "it.querySelector('mark') != null, it.checkVisibility()])"
    )
    assert all(lines[number - 1] == text for number, text, _, _ in listed)
    given = {re.sub(r" \[.*\]$", "", line) for line in answer["text"].splitlines()}
    shown = [number for number, line in enumerate(lines, 1) if line in given]
    assert [number for number, _, marked, visible in listed if marked and visible] == shown
    assert 0 < len(shown) < len(listed) and any("panicked" in lines[number - 1] for number in shown)


def an_error_is_never_sent_until_it_is_read_or_polled(browser: Browser, store: Store) -> Path:
    wait = "for _ in $(seq 600); do [ -e {0} ] && break; sleep 0.05; done"
    script = f"{wait.format('start')}; echo starting; {wait.format('end')}; echo error: link failed; exit 1"
    result = store.start(script, "1ms")
    (store.root / "start").touch()
    store.run("poll", result, "--until", "starting", check=False)
    (store.root / "end").touch()
    store.wait_for(result, "link failed")

    page = store.report("unsent", result)
    browser.open(page)
    assert browser.texts(SHOWN) == ["starting"]
    assert browser.texts(".chosen .failures :is(.badge, a)") == ["never sent", "error: link failed"]
    assert sizes(browser)["never sent"].startswith("19 B")
    assert "Nobody polled for the last 19 B" in browser.displayed().text

    store.run("read", result, "--lines", "2-2")
    browser.open(store.report("read", result))
    assert browser.texts(SHOWN) == ["starting"]
    assert browser.texts(READ_BACK) == ["error: link failed"]
    assert browser.texts(".chosen .failures .badge") == ["read back"]

    store.run("poll", result, check=False)
    browser.open(store.report("polled", result))
    assert browser.texts(SHOWN) == ["starting", "error: link failed"]
    assert sizes(browser)["shown"] == "28 B 100.0%"
    return page


def overwritten_frames_were_not_shown(browser: Browser, store: Store) -> None:
    frames = "".join(f"frame {number:05}\r" for number in range(5_000))
    browser.open(store.report("frames", store.keep("frames.log", f"{frames}done with all\n")["receipt"]["id"]))
    assert browser.texts(SHOWN) == ["done with all"]


def links_lead_into_one_line_of_json(browser: Browser, store: Store) -> Path:
    jobs = [{"id": number, "status": "failed" if number == 6_000 else "done"} for number in range(9_000)]
    page = store.report("json", store.keep("jobs.json", json.dumps({"jobs": jobs}))["receipt"]["id"])
    browser.open(page)
    browser.find(".chosen .failures a")[0].click()
    assert browser.target().text.strip() == '"status": "failed"'

    marks = browser.find(".chosen .map a")
    assert len({mark.get_dom_attribute("href") for mark in marks}) == len(marks) > 1
    for mark in marks:
        mark.find_element(By.TAG_NAME, "rect").click()
        target = browser.target().find_element(By.TAG_NAME, "mark")
        other = browser.find(f"{SHOWN}:not(:target *)")[0]
        assert target.value_of_css_property("background-color") != other.value_of_css_property("background-color")
    return page


def a_long_line_is_folded_between_its_marks(browser: Browser, store: Store) -> None:
    frames = "".join(f"{number:4}/4000 {'#' * (number // 100):40}\r" for number in range(4_000))
    output = f"Downloading\n{frames}\nerror: checksum mismatch\n"
    browser.open(store.report("folded", store.keep("bar.log", output)["receipt"]["id"]))
    [pane] = browser.find(".chosen .original .text")
    assert pane.get_property("scrollHeight") == pane.get_property("clientHeight")
    assert "error: checksum mismatch" in pane.text

    folded_height = pane.size["height"]
    summary = browser.find(".chosen .line summary")[0]
    assert summary.accessible_name == "more of this line, never sent"
    summary.send_keys(Keys.ENTER)
    assert pane.size["height"] > folded_height


def the_keyboard_reaches_every_link(browser: Browser, page: Path) -> None:
    browser.open(page)
    links = browser.find("nav a, .chosen .failures a, .chosen .map a")
    for link in links:
        ActionChains(browser.driver).send_keys(Keys.TAB).perform()
        assert browser.driver.switch_to.active_element == link
    ActionChains(browser.driver).send_keys(Keys.ENTER).perform()
    assert f"#{browser.target().get_dom_attribute('id')}" == links[-1].get_dom_attribute("href")


def a_failure_that_no_view_showed_is_found(browser: Browser, store: Store) -> None:
    (store.root / "late.log").write_text(test_log(40_000))
    result = store.start("for _ in $(seq 600); do [ -e late ] && break; sleep 0.05; done; cat late.log", "1ms")
    (store.root / "late").touch()
    store.wait_for(result, "finished in")
    browser.open(store.report("late", result))
    assert set(browser.texts(".chosen .failures .badge")) == {"never sent"}
    browser.find(".chosen .failures a")[0].click()
    assert browser.target().text == "test cache::case_13333 ... FAILED"


def each_cut_has_the_command_that_reads_it(browser: Browser, store: Store) -> None:
    def rows_of(name: str, text: str) -> list[str]:
        browser.open(store.report(name, store.keep(name, text)["receipt"]["id"]))
        assert len(browser.find(".chosen .original .cut code")) == len(browser.find(".chosen .original .cut")) > 0
        return browser.texts(".chosen .original :is(.line, .cut code)")

    def read(command: str) -> str:
        return store.run(*shlex.split(command)[1:], "--raw")

    log = test_log(20_000)
    parts = [read(row) if row.startswith("toolspool read") else f"{row}\n" for row in rows_of("lines", log)]
    assert "".join(parts) == log

    # Inside a line, a command reads on from where the page stops.
    line = json.dumps(list(range(90_000)))
    start, command, *_ = rows_of("line", line)
    assert start + read(command) == line


def the_page_opens_at_the_named_result(browser: Browser, store: Store) -> None:
    result = store.keep("small.txt", "too small to be among the largest\n")["receipt"]["id"]
    browser.open(store.report("named", result))
    assert browser.displayed().get_dom_attribute("id") == result
    assert browser.displayed().location["y"] < 200


def the_largest_results_lead_to_their_views(browser: Browser, page: Path) -> None:
    browser.open(page)
    titles = browser.texts(".results a")
    assert "seq 40000" in titles
    assert any(title.startswith("“running 5700 tests") for title in titles), titles
    for row in browser.find(".results tbody tr"):
        link = row.find_element(By.TAG_NAME, "a")
        figures = [cell.text for cell in row.find_elements(By.CSS_SELECTOR, ".number")]
        link.click()
        result = browser.displayed()
        assert result == browser.target()
        assert result.find_element(By.TAG_NAME, "h3").text.startswith(link.text.removesuffix("…"))
        if "withheld" in row.text:
            continue

        # A result has the same sizes wherever the page gives them.
        own = sizes(browser)
        assert figures == [" ".join(own[name].split()[:2]) for name in ("produced", "shown", "read back")]
        result.find_elements(By.CSS_SELECTOR, ".map rect")[-1].click()
        assert browser.displayed() == result
        assert browser.target()


def secrets_are_masked(browser: Browser, store: Store) -> None:
    value = "Zq81" * 9
    script = f"echo ghp_{value} postgres://app:{value}@db/shop; seq 20000"
    store.run("run", "-c", script)
    browser.open(store.report("masked", "last"))
    assert "Zq81" not in browser.driver.page_source
    masked = f"ghp_{'*' * 36} postgres://app:{'*' * 36}@db/shop"
    for place in (".chosen h3", ".chosen .line", ".chosen .view .text > div"):
        assert any(masked in text for text in browser.texts(place)), place

    browser.open(store.report("unmasked", "last", "--include-secrets"))
    assert script in browser.texts(".chosen h3")
