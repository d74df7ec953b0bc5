"""On every page, without fitting anything: commands parse, and options, imports and names exist."""

import ast
import inspect
import pkgutil
import re
import tomllib
from contextlib import suppress
from dataclasses import fields

import click
import pytest
from pages import FENCE, PAGES, ROOT, arguments, blocks, commands, text_of

import causalrep
from causalrep.choice import choose_method
from causalrep.cli import main

PROJECT = tomllib.loads(text_of("pyproject.toml"))["project"]
# Pages that also name the options of scripts or of other programs.
OTHER_OPTIONS = {"docs/benchmarks.md", "docs/scale.md"}


def check_design(options, several_files=False):
    """The method exists and can use these options. With --backbone the data are pictures."""
    choose_method(options, several_files, pictures=bool(options.get("backbone")))


def check_command(words):
    match words:
        case ["causalrep", name, *_] if not name.startswith("-"):
            with suppress(click.exceptions.Exit):  # --help
                given = main.commands[name].make_context(name, arguments(words)[1:]).params
                if name == "discover":
                    options = {key: value for key, value in given.items() if key not in ("data", "out", "knowledge")}
                    options |= {"model": "y ~ x"} if "model" in options else {}  # the page has no such file
                    check_design(options, several_files=len(given["data"]) > 1)
        case ["make", target]:
            assert f"\n{target}:" in text_of("Makefile")
        case ["python", script, *_] if script.startswith("benchmarks/"):
            assert (ROOT / script).exists()


def check_python(code, names):
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            exec(ast.unparse(node), names)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "result":
            assert node.attr in {*dir(causalrep.Result), *(field.name for field in fields(causalrep.Result))}
        elif isinstance(node, ast.Attribute):
            resolved(node, names)
        elif isinstance(node, ast.Call) and (function := resolved(node.func, names)):
            keywords = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            function = function.__call__ if inspect.ismodule(function) else function  # simulate and benchmark
            if getattr(function, "__module__", "").startswith("causalrep"):
                inspect.signature(function).bind_partial(*node.args, **keywords)
            if function is causalrep.discover:
                assert keywords.keys() <= {field.name for field in fields(causalrep.Options)}
                if isinstance(method := keywords.get("method"), ast.Constant):
                    assert method.value in causalrep.METHODS


def resolved(node, names):
    """What a dotted name stands for, or None if it does not start at an import."""
    dotted = ast.unparse(node)
    return eval(dotted, names) if re.fullmatch(r"[\w.]+", dotted) and dotted.split(".")[0] in names else None


@pytest.mark.parametrize("page", PAGES)
def test_blocks(page):
    names = {"causalrep": causalrep}
    for language, code in blocks(page):
        if language == "python":
            check_python(code, names)
        elif language == "toml":
            tomllib.loads(code)
        elif language == "sh":
            for words in commands(code):
                check_command(words)
        else:
            assert not code.startswith("causalrep "), "mark a block of commands as sh"


@pytest.mark.parametrize("page", PAGES)
def test_names_in_the_prose(page):
    spans = re.findall(r"`([^`]+)`", FENCE.sub("", text_of(page)))
    for dotted in re.findall(r"^causalrep(?:\.\w+)+", "\n".join(spans), re.MULTILINE):
        pkgutil.resolve_name(dotted)
    if page not in OTHER_OPTIONS:
        known = {flag for command in main.commands.values() for option in command.params for flag in option.opts}
        ours = " ".join(span for span in spans if span.startswith(("--", "causalrep ")))
        assert set(re.findall(r"--[a-z][a-z-]*", ours)) <= known | {"--help"}
    for extras in re.findall(r'"\.\[([\w,]+)\]"', text_of(page)):
        assert set(extras.split(",")) <= PROJECT["optional-dependencies"].keys()


def test_every_method_and_extra_is_listed():
    assert [name for name in causalrep.METHODS if f"`{name}`" not in text_of("docs/choosing.md")] == []
    assert [name for name in PROJECT["optional-dependencies"] if f"`{name}`" not in text_of("docs/index.md")] == []


def test_the_citation_has_the_version():
    assert f"\nversion: {PROJECT['version']}\n" in text_of("CITATION.cff")


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("causalrep discover a.csv", click.UsageError),
        ("causalrep discover a.csv --out b --site c", click.UsageError),
        ("causalrep discover a.csv --out b --method lingam --latents 2", causalrep.InputError),
    ],
)
def test_a_stale_command_is_caught(line, error):
    with pytest.raises(error):
        check_command(line.split())


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("causalrep.fit(data)", AttributeError),
        ("causalrep.discover(data, site='a')", AssertionError),
        ("from causalrep.estimators import RLCD; RLCD(factors=2)", TypeError),
        ("result.factors", AssertionError),
    ],
)
def test_stale_python_is_caught(code, error):
    with pytest.raises(error):
        check_python(code, {"causalrep": causalrep})
