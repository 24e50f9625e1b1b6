"""Checks that the manual's links lead somewhere, that the tests which it names exist, and that its snippets run."""

import re
import sys
from pathlib import Path

from snippets import pages_of, snippets_of


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    faults = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            faults.append(f"{page.name} links to {path}#{anchor}, which is not there")
    return faults


def missing_tests(root: Path) -> list[str]:
    sources = "".join(source.read_text() for source in (root / "tests").rglob("*.cpp"))
    cases = set(re.findall(r'TEST_CASE\w*\([^"]*"([^"]*)"', sources))
    prose = re.sub(r"`[^`\n]*`", "", (root / "docs/reference.md").read_text())
    named = re.findall(r"\*([^*\n]+)\*", prose)
    if not named:
        return ["reference.md names no test"]
    return [f"reference.md names the test '{name}', which is not there" for name in named if name not in cases]


def idle_snippets(root: Path) -> list[str]:
    runner = (root / "tests/manual/snippets.cpp").read_text()
    return [f"snippets.cpp does not include {name}" for name in snippets_of(root) if f"<{name}>" not in runner]


def main() -> int:
    root = Path(sys.argv[1])
    faults = missing_tests(root) + idle_snippets(root)
    for page in pages_of(root):
        faults += broken_links(page)
    print("\n".join(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
