"""Writes each C++ snippet of the manual to a file that snippets.cpp includes, named by its page and its place there."""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r"^#include.*$", flags=re.MULTILINE)


def pages_of(root: Path) -> list[Path]:
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def snippets_of(root: Path) -> dict[str, str]:
    return {
        f"{page.stem}-{number}.inc": code
        for page in pages_of(root)
        for number, code in enumerate(re.findall(r"^```cpp\n(.*?)^```", page.read_text(), flags=re.M | re.S), start=1)
    }


def main() -> None:
    snippets = snippets_of(Path(sys.argv[1]))
    files = {name: INCLUDE.sub("", code) for name, code in snippets.items()}
    files["includes.inc"] = "".join(line + "\n" for code in snippets.values() for line in INCLUDE.findall(code))
    folder = Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        if not (folder / name).exists() or (folder / name).read_text() != text:
            (folder / name).write_text(text)


if __name__ == "__main__":
    main()
