"""A MkDocs hook that writes the reference of methods from their declarations, in place of a marker."""

import re

from causalrep import METHODS, Method
from causalrep.cli.methods import described
from causalrep.settings import flag, settings_of

MARKER = "<!-- methods -->"


def on_page_markdown(markdown, **_):
    return markdown.replace(MARKER, "\n\n".join(map(section, METHODS.values()))) if MARKER in markdown else markdown


def section(method):
    own = {name: declared for name, declared in settings_of(method).items() if name not in settings_of(Method)}
    parts = {key: f"`{text}`" if key == "Options" else as_markdown(text) for key, text in described(method).items()}
    parts |= {f"`{flag(name)}`": as_markdown(declared.help) for name, declared in own.items() if declared.kind}
    papers = f" ({method.papers})" * bool(method.papers)
    rows = [f"| {heading} | {text} |" for heading, text in parts.items()]
    return "\n".join([f"## {method.name}", "", f"| | {method.title}{papers} |", "|---|---|", *rows])


def as_markdown(text):
    return re.sub(r"(?<![`\w])--[a-z][a-z-]*", r"`\g<0>`", text).replace("|", r"\|")
