from fastml._core.codes import Codes
from fastml._core.types import Floats, Indices

class Seeding:
    """Fills `chosen` with rows, of which the first is given. Each takes both steps below."""

    def __init__(
        self, X: Floats, weights: Floats | None, chosen: Indices, trials: int, codes: Codes | None
    ) -> None: ...
    def try_candidates(self, start: int, stop: int) -> None:
        """Measure the candidates on a range of rows that starts at a multiple of 512."""

    def advance(self, uniforms: Floats) -> None:
        """Keep the best candidate, and draw the next from this step's row of `uniforms`."""
