"""fastml beside SciPy, scikit-learn, faiss and pykdtree. Run `python -m benchmarks.peers`."""
