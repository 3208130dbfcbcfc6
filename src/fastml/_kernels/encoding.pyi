from fastml._core.types import Array, Floats, Indices

def byte_speedup(X: Floats) -> int:
    """About how many float32 terms cost as much as a byte term, or 0 if bytes are slower."""

def code_bytes(X: Floats) -> int: ...
def encode_panels(
    X: Floats, order: Indices | None, centre: Floats, unit: float, out: Array, start: int, stop: int
) -> None:
    """Store the byte codes of a range of rows that starts at a multiple of 64."""

def code_words(X: Floats) -> int:
    """The int32s that hold one row's codes."""

def encode_rows(
    X: Floats, centre: Floats, unit: float, out: Array, start: int, stop: int
) -> None: ...
