"""scikit-learn's metadata routing: which arguments, such as weights, a method asks to be sent."""

import inspect
from typing import Any, Self, TypeAlias

Request: TypeAlias = bool | str | None  # send it, do not, send it from this name, or refuse it

_METHODS = ("fit", "partial_fit", "predict", "transform", "score")


class Routed:
    """Every argument of a method beyond X and y is metadata, and is refused until requested."""

    _requests: tuple[tuple[str, str, Request], ...] = ()  # method, argument, request; latest last

    def get_metadata_routing(self) -> Any:
        """The requests, as scikit-learn reads them."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        unset = [(method, name, None) for method in _METHODS for name in self._metadata(method)]
        for method, name, request in (*unset, *self._requests):
            getattr(routing, method).add_request(param=name, alias=request)
        return routing

    def set_fit_request(self, **requests: Request) -> Self:
        """Ask a Pipeline or a search to send these arguments to `fit`."""
        return self._request("fit", requests)

    def set_partial_fit_request(self, **requests: Request) -> Self:
        """Ask a Pipeline or a search to send these arguments to `partial_fit`."""
        return self._request("partial_fit", requests)

    def set_score_request(self, **requests: Request) -> Self:
        """Ask a Pipeline or a search to send these arguments to `score`."""
        return self._request("score", requests)

    def _request(self, method: str, requests: dict[str, Request]) -> Self:
        for name in requests.keys() - self._metadata(method):
            raise TypeError(f"{type(self).__name__}.{method} takes no argument {name!r}.")
        self._requests += tuple((method, name, request) for name, request in requests.items())
        return self

    def _metadata(self, method: str) -> list[str]:
        if not hasattr(self, method):
            return []
        parameters = inspect.signature(getattr(self, method)).parameters.values()
        named = (p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        return [name for name in named if name not in ("X", "y")]
