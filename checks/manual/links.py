"""Every relative link in the manual leads to a file, and every anchor to a heading."""

import re
from collections.abc import Iterator
from pathlib import Path

from checks.manual.pages import BLOCK, CHECKOUT

LINK = re.compile(r"\]\(([^)\s]+)\)")
HEADING = re.compile(r"^#+ (.*)$", re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")


def check() -> None:
    pages = [CHECKOUT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")]
    pages += sorted((CHECKOUT / "docs").glob("*.md"))
    links = [(page, target) for page in pages for target in relative_links(page)]
    broken = [f"{page.relative_to(CHECKOUT)}: {target}" for page, target in links if not resolves(page, target)]
    assert links and not broken, "broken links:\n" + "\n".join(broken)
    print(f"ok: {len(links)} links in {len(pages)} pages", flush=True)


def relative_links(page: Path) -> Iterator[str]:
    for target in LINK.findall(CODE_SPAN.sub("", prose_of(page))):
        if "://" not in target:
            yield target


def resolves(page: Path, target: str) -> bool:
    path, _, anchor = target.partition("#")
    destination = page.parent / path if path else page
    if not destination.exists():
        return False
    return not anchor or anchor in map(anchor_of, HEADING.findall(prose_of(destination)))


def anchor_of(heading: str) -> str:
    """The anchor that GitHub gives a heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def prose_of(page: Path) -> str:
    return BLOCK.sub("", page.read_text())
