"""A program that prints, for each file, the line of the first match that its earlier versions lack, or 0.

It has a process to itself, because nothing else can stop a regular expression. It imports nothing of ours.
"""

import json
import re
import sys
from collections import Counter


def forms(content: bytes) -> list[str]:
    """A file's text, and that with plain line ends if it has others."""
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    return list(dict.fromkeys([text, text.replace("\r\n", "\n")]))


def matches(regex: re.Pattern[str], path: str) -> list[tuple[int, str]]:
    """Each with the number of its first line, and the whole lines that it touches."""
    with open(path, "rb") as file:
        content = file.read()
    found: dict[int, str] = {}
    for form in forms(content):
        lines, number, at = form.split("\n"), 0, 0
        for match in regex.finditer(form):
            number, at = number + form.count("\n", at, match.start()), match.start()
            last = number + match[0].removesuffix("\n").count("\n")
            found[number + 1] = "\n".join(line.strip() for line in lines[number : last + 1])
    return sorted(found.items())


def line_of(regex: re.Pattern[str], path: str, earlier: list[str]) -> int:
    found, known = matches(regex, path), Counter[str]()
    for each in earlier if found else ():
        known |= Counter(text for _, text in matches(regex, each))
    for number, text in found:
        if not known[text]:
            return number
        known[text] -= 1
    return 0


def main(order: str) -> None:
    with open(order, "rb") as file:
        pattern, files = json.load(file)
    for path, *earlier in files:
        print(line_of(re.compile(pattern, re.M), path, earlier), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
