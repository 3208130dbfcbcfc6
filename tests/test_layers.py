"""Each layer imports only from those below it, as docs/architecture.md says."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src/fastml"
LEVELS = {"_kernels": 0, "exceptions": 0, "capi": 1, "_core": 2, "plot": 4, "distributed": 4}
PUBLIC = 3  # the level of every other module
IMPORT = re.compile(r"^ *(?:from fastml\.|from fastml c?import |c?import fastml\.)(\w+)", re.M)


def imports():
    """For each module directly under fastml, the others that it imports."""
    found = defaultdict(set)
    for path in SOURCE.rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd"):
            module = path.relative_to(SOURCE).parts[0].partition(".")[0]
            found[module] |= set(IMPORT.findall(path.read_text("utf-8"))) - {module}
    return found


def test_nothing_imports_from_a_layer_above_or_in_a_circle():
    graph = imports()
    assert {"_core", "metrics", "cluster"} <= graph["plot"]
    upward = [
        (module, other)
        for module, others in graph.items()
        for other in others
        if LEVELS.get(other, PUBLIC) > LEVELS.get(module, PUBLIC)
    ]
    assert not upward
    TopologicalSorter(graph).prepare()
