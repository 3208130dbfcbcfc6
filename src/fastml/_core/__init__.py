"""What every public module shares: validation, the estimator base, metrics and threads."""
