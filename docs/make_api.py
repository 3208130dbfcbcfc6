"""Write docs/api/, a page for each public module, from the docstrings."""

import builtins
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import fastml

FOLDER = Path(__file__).with_name("api")
NOTE = "<!-- Written by docs/make_api.py. Change the docstring, and run that. -->"
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")


def public_modules() -> list[ModuleType]:
    found = pkgutil.walk_packages(fastml.__path__, "fastml.")
    names = sorted(module.name for module in found if "._" not in module.name)
    modules = [fastml, *map(importlib.import_module, names)]
    return [module for module in modules if hasattr(module, "__all__")]


def pages() -> dict[str, str]:
    """The text of each file."""
    modules = public_modules()
    return {"README.md": index(modules)} | {file_name(module): page(module) for module in modules}


def file_name(module: ModuleType) -> str:
    return f"{module.__name__.removeprefix('fastml.')}.md"


def index(modules: list[ModuleType]) -> str:
    rows = ["| Module | Names |", "|---|---|"]
    for module in modules:
        file = file_name(module)
        links = ", ".join(f"[`{name}`]({file}#{name.lower()})" for name in module.__all__)
        rows.append(f"| [`{module.__name__}`]({file}) | {links} |")
    return join("# Reference", NOTE, "\n".join(rows)) + "\n"


def page(module: ModuleType) -> str:
    entries = [entry(name, getattr(module, name)) for name in module.__all__]
    imports = []
    if any(">>>" in text for text in entries):
        imports.append(f">>> from {module.__name__} import *")
    if any(re.search(r"^(>>>|\.\.\.) .*\bnp\.", text, re.MULTILINE) for text in entries):
        imports.insert(0, ">>> import numpy as np")
    preface = join("The examples assume:", paragraphs("\n".join(imports))) if imports else ""
    return join(f"# `{module.__name__}`", NOTE, docstring(module), preface, *entries) + "\n"


def entry(name: str, value: Any) -> str:
    is_class = isinstance(value, type)
    if is_class and issubclass(value, BaseException):
        bases = ", ".join(
            base.__name__ for base in value.__bases__ if base.__name__ in dir(builtins)
        )
        return join(f"## `{name}`", code(f"class {name}({bases})"), docstring(value))
    parts = [f"## `{name}`", code(signature(name, value)), docstring(value)]
    return join(*parts, *(members(value) if is_class else []))


def members(kind: type) -> Iterator[str]:
    """The class's own methods and properties, and then the names of the protocol's."""
    protocol = []
    for name, member in inspect.getmembers(kind):
        is_property = isinstance(member, property)
        function = member.fget if is_property else member
        if name.startswith("_") or not inspect.isfunction(function):
            continue
        if function.__module__ in ("fastml._core.base", "fastml._core.routing") and name != "score":
            protocol.append(f"`{name}`")
        else:
            usage = "" if is_property else code(signature(name, function))
            yield join(f"### `{kind.__name__}.{name}`", usage, docstring(member))
    if protocol:
        yield textwrap.fill(f"As in scikit-learn, it also has {', '.join(protocol)}.", 100)


def signature(name: str, function: Callable[..., Any]) -> str:
    """Without annotations, which name private types. A function as a default goes by its name."""
    found = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in found if each.name != "self"]
    text = re.sub(r"<function (\w+) at \w+>", r"\1", f"{name}{inspect.Signature(bare)}")
    return textwrap.fill(text, 96, subsequent_indent="    ", break_on_hyphens=False)


def docstring(value: Any) -> str:
    """A docstring in numpy's style, as Markdown."""
    summary, *sections = SECTION.split(inspect.getdoc(value) or "")
    parts = [paragraphs(summary)]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", bullets(body) if title in LISTS else paragraphs(body)]
    return join(*parts)


def paragraphs(text: str) -> str:
    blocks = text.strip().split("\n\n")
    return join(*(f"```pycon\n{b}\n\n```" if b.startswith(">>>") else prose(b) for b in blocks))


def bullets(text: str) -> str:
    """Each `name : kind`, or bare name or kind, with the indented lines below it."""
    items = []
    for item in re.split(r"\n(?=\S)", text.strip()):
        head, _, description = item.partition("\n")
        names, _, kind = head.partition(" : ")
        if re.fullmatch(r"[*\w]+(, [*\w]+)*", names):
            head = f"`{names}`" + (f" ({kind})" if kind else "")
        line = f"- {head}: {description}" if description.strip() else f"- {head}"
        items.append(textwrap.fill(prose(" ".join(line.split())), 100, subsequent_indent="  "))
    return "\n".join(items)


def prose(text: str) -> str:
    """Outside code, Markdown would take these for emphasis or for a tag."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or f"\\{found[0]}", text)


def code(text: str) -> str:
    """Not marked as Python, or ruff would format it."""
    return f"```text\n{text}\n```"


def join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def main() -> None:
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for stale in FOLDER.glob("*.md"):
        stale.unlink()
    for name, text in written.items():
        (FOLDER / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
