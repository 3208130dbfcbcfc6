"""Pickles of fitted estimators that every later version must load. Run this to write missing ones.

Each file holds a model, the rows and targets that it was fitted to, and its answers for them.
"""

import pickle
from pathlib import Path

from public import ESTIMATORS, Example, answers

FOLDER = Path(__file__).with_name("pickles")


def path_of(name: str) -> Path:
    return FOLDER / f"{name}.pickle"


def record(name: str) -> bytes:
    example = Example()
    X, y, model = example.X, example.y, example.instance(name)
    contents = {"model": model, "X": X, "y": y, "answers": answers(model, X, y)}
    return pickle.dumps(contents, protocol=5)


if __name__ == "__main__":
    for name in ESTIMATORS:
        if not path_of(name).exists():
            path_of(name).write_bytes(record(name))
            print("Wrote", path_of(name))
