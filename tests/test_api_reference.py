import importlib
import inspect
import re
from pathlib import Path

import pytest

import fastml
from docs import make_api

PACKAGE = Path(fastml.__file__).parent
PARTS = [path.relative_to(PACKAGE).with_suffix("").parts for path in PACKAGE.rglob("*.py")]
MODULES = sorted(
    ".".join(["fastml", *parts]).removesuffix(".__init__")
    for parts in PARTS
    if not any(part.startswith("_") and part != "__init__" for part in parts)
)


def test_the_pages_are_current():
    saved = {path.name: path.read_text("utf-8") for path in make_api.FOLDER.glob("*.md")}
    assert saved == make_api.pages(), "Run: python docs/make_api.py"


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_has_an_entry_and_a_docstring(name):
    module = importlib.import_module(name)
    page = (make_api.FOLDER / make_api.file_name(module)).read_text("utf-8")
    assert re.findall(r"^## `(\w+)`$", page, re.MULTILINE) == list(module.__all__)
    for public in module.__all__:
        value = getattr(module, public)
        assert value.__doc__, public
        for method, function in inspect.getmembers(value, inspect.isfunction):
            if not method.startswith("_"):
                assert inspect.getdoc(function), f"{public}.{method}"
                assert f"`{public}.{method}`" in page or f"`{method}`" in page


def test_a_docstring_becomes_markdown():
    def scale(x: float, /, by=inspect.getdoc, *, unit: str = "m") -> float:
        """Gives x * by, or `x * 2`.

        Parameters
        ----------
        x, by : float
            Any size
            at all.
        unit

        Returns
        -------
        a float

        Examples
        --------
        >>> 2 * 3
        6
        """

    assert make_api.entry("scale", scale).split("\n\n") == [
        "## `scale`",
        "```text\nscale(x, /, by=getdoc, *, unit='m')\n```",
        r"Gives x \* by, or `x * 2`.",
        "**Parameters**",
        "- `x, by` (float): Any size at all.\n- `unit`",
        "**Returns**",
        "- a float",
        "**Examples**",
        "```pycon\n>>> 2 * 3\n6",
        "```",
    ]
