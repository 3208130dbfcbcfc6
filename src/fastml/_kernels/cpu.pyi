def level() -> int:
    """How many targets beyond the first this CPU runs."""
