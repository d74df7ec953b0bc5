"""The manual's pages, their blocks of code, and how to run them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from causalrep.cli import main

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INDENTED_COMMANDS = re.compile(r"(?<=\n\n)(?:    (?:causalrep|python) .*\n)+")


class Block(NamedTuple):
    language: str
    code: str


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    text = text_of(page)
    fenced = [
        Block("sh" if language in ("bash", "shell") else language, code) for language, code in FENCE.findall(text)
    ]
    return fenced + [Block("sh", code) for code in INDENTED_COMMANDS.findall(FENCE.sub("", text))]


def commands(code):
    """Each line's words, without a comment, leading variables or the program's folder."""
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        while words and re.match(r"\w+=", words[0]):
            words.pop(0)
        if words:
            yield [Path(words[0]).name, *words[1:]]


def arguments(words):
    """What the shell would hand to the program."""
    return words[1 : next((i for i, word in enumerate(words) if word in (">", "|", "&", "&&")), None)]


def run(page, names):
    """Run a page's Python and its `causalrep` commands in order, in the current folder. Returns what was printed."""
    printed = []
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for words in commands(code) if language == "sh" else ():
            if words[0] == "causalrep":
                done = CliRunner().invoke(main, arguments(words), catch_exceptions=False)
                assert done.exit_code == 0, f"{shlex.join(words)}\n{done.output}"
                printed.append(done.stdout)
                if ">" in words:
                    Path(words[-1]).write_text(done.stdout, encoding="utf-8")
    return "\n".join(printed)
