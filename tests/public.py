"""Every public function, class and method, found through `__all__`, and a valid call of each."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import fastml
from fastml._core.base import Estimator
from fastml.linear_model import Ridge

MODULES = [m.name for m in pkgutil.walk_packages(fastml.__path__, "fastml.") if "._" not in m.name]
CORE = [name for name in MODULES if name not in ("fastml.plot", "fastml.distributed")]
_ANSWERING = ("predict", "predict_proba", "transform", "kneighbors", "score", "split")


def exports(*modules: str) -> dict[str, Any]:
    """Each thing once, under a name such as "cluster.KMeans"."""
    names: dict[Any, str] = {}
    for module in map(importlib.import_module, modules):
        for name in getattr(module, "__all__", ()):
            path = f"{module.__name__.removeprefix('fastml.')}.{name}"
            names.setdefault(getattr(module, name), path)
    return {name: value for value, name in names.items()}


def estimators(public: dict[str, Any]) -> dict[str, type[Estimator]]:
    classes = {name: value for name, value in public.items() if isinstance(value, type)}
    return {name: kind for name, kind in classes.items() if issubclass(kind, Estimator)}


def _calls_of(name: str, value: Any) -> list[str]:
    """The function, or the class and those of its methods that are not mere bookkeeping."""
    if not isinstance(value, type):
        return [name]
    if issubclass(value, tuple | Exception):
        return []
    methods = (method for method, _ in inspect.getmembers(value, inspect.isfunction))
    skipped = ("_", "set_", "get_params", "get_metadata")
    return [name, *(f"{name}.{method}" for method in methods if not method.startswith(skipped))]


PUBLIC = exports(*CORE)
ESTIMATORS = estimators(PUBLIC)
CALLS = [call for name, value in PUBLIC.items() for call in _calls_of(name, value)]


class Example:
    """Rows of three classes, and the arguments that go with them."""

    def __init__(self, count: int = 24, width: int = 3) -> None:
        self.y = y = np.arange(count) % 3
        self.X = X = np.random.default_rng(0).uniform(-0.5, 0.5, (count, width)) + y[:, None] / 3
        # By a parameter's name: for each call that has no default for it...
        self._required = {
            **dict.fromkeys(["XA", "X_train", "X_test"], X),
            **dict.fromkeys(["Y", "XB"], X[::-1].copy()),
            **dict.fromkeys(["y_train", "y_test", "labels", "labels_true"], y),
            **dict.fromkeys(["y_pred", "labels_pred"], y[::-1] % 2),
            **dict.fromkeys(["y_score", "scores"], X[:, 0].copy()),
            **{"y_true": y % 2, "x": np.arange(count), "u": X[0], "v": X[1], "cost": 1 - np.eye(2)},
            **{"ks": [2, 3], "n_neighbors": 3, "radius": 0.3, "beta": 2},
            **{"estimator": Ridge(), "f": np.sum},
        }
        # ...and for each that has it at all.
        self._preferred = {"X": X, "y": y, "random_state": 0, "shuffle": True}
        self._preferred |= {"n_rounds": 2, "n_clusters": 3, "k": 2, "n": 5}

    def call(self, name: str) -> partial[Any]:
        """The call, with a keyword for each parameter. That of a class makes and uses an object."""
        if name not in PUBLIC:
            owner, _, method = name.rpartition(".")
            return self.bound(name, getattr(self.instance(owner), method))
        call = self.bound(name, PUBLIC[name])
        if not isinstance(call.func, type):
            return call

        def use(**changed: Any) -> dict[str, Any]:
            return answers(self.instance(name, **changed), self.X, self.y)

        return partial(use, **call.keywords)

    def instance(self, name: str, **changed: Any) -> Any:
        """An object of the class, fitted if it is an estimator."""
        made = self.bound(name, PUBLIC[name])(**changed)
        return made.fit(self.X, self.y) if isinstance(made, Estimator) else made

    def bound(self, name: str, function: Callable[..., Any]) -> partial[Any]:
        """The function of this name, with a value for each of its parameters."""
        keywords = {}
        for key, parameter in inspect.signature(function).parameters.items():
            if key in self._preferred:
                keywords[key] = self._preferred[key]
            elif parameter.default is not parameter.empty:
                keywords[key] = parameter.default
            elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                keywords[key] = self._required[key]
        match name.split(".")[-2:]:
            case [_, "squareform"]:
                keywords["X"] = np.arange(len(self.X) * (len(self.X) - 1) / 2)
            case [_, "haversine_distances"] | ["SelectKBest", "inverse_transform"]:
                keywords["X"] = self.X[:, :2]
            case [_, "sweep_k"]:
                keywords["random_state"] = 0
            case [_, "train_test_split"]:
                return partial(lambda X, **rest: function(X, **rest), X=self.X, **keywords)
        return partial(function, **keywords)


def answers(model: Any, X: Any, y: Any) -> dict[str, Any]:
    """What each of an object's main methods gives for the rows."""
    return {
        name: finish(getattr(model, name)(*((X, y) if name in ("score", "split") else (X,))))
        for name in _ANSWERING
        if hasattr(model, name)
    }


def finish(result: Any) -> Any:
    """The result in plain data, with nothing left to compute."""
    if isinstance(result, Estimator):
        return {name: value for name, value in vars(result).items() if name.endswith("_")}
    if hasattr(result, "dask"):
        return result.compute()
    if hasattr(result, "get_n_splits"):
        return repr(result)
    if isinstance(result, np.ndarray) and result.dtype == object:
        return result.tolist()
    if isinstance(result, Iterator | list | tuple):
        return list(map(finish, result))
    return result.toarray() if hasattr(result, "toarray") else result
