"""What a careful numpy user would write: matrix products, and chunks that stay in the cache.

These are the baselines for speed. They check nothing, and lose digits on data far from the origin.
"""

import numpy as np


def _chunks(count, width, cells):
    step = max(1, cells // width)
    return [slice(start, start + step) for start in range(0, count, step)]


def _squared_norms(X):
    return np.einsum("ij,ij->i", X, X)


def _scores(X, Y, cells):
    """Strips of |y|² - 2 x·y, which ranks the rows of Y as their distances from x do."""
    factors, norms = np.ascontiguousarray(-2 * Y.T), _squared_norms(Y)
    for rows in _chunks(len(X), len(Y), cells):
        strip = X[rows] @ factors
        strip += norms
        yield rows, strip


def _root(squares):
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def euclidean(X, Y):
    """One product gives |x|² - 2 x·y + |y|², with the norms as two more columns."""
    left = np.column_stack([X, _squared_norms(X), np.ones_like(X[:, 0])])
    right = np.column_stack([-2 * Y, np.ones_like(Y[:, 0]), _squared_norms(Y)])
    return _root(left @ right.T)


def minkowski(X, Y, p):
    if p == 2:
        return euclidean(X, Y)
    out, columns = np.zeros((len(X), len(Y)), X.dtype), np.ascontiguousarray(Y.T)
    combine, rooted = np.maximum if p == np.inf else np.add, p not in (1, np.inf)
    for rows in _chunks(len(X), len(Y), 2**15):
        totals, gaps = out[rows], np.empty_like(out[rows])
        for ours, theirs in zip(X[rows].T, columns, strict=True):
            np.abs(np.subtract(ours[:, None], theirs, out=gaps), out=gaps)
            if rooted:
                gaps **= p
            combine(totals, gaps, out=totals)
    return np.power(out, 1 / p, out=out) if rooted else out


def cosine(X, Y):
    first, second = (rows / np.sqrt(_squared_norms(rows))[:, None] for rows in (X, Y))
    cosines = first @ second.T
    return np.subtract(1, cosines, out=cosines)


def kneighbors(rows, queries, k):
    """The Euclidean distances and the numbers of each query's k nearest rows."""
    squares = np.empty((len(queries), k), rows.dtype)
    numbers = np.empty((len(queries), k), np.intp)
    for some, strip in _scores(queries, rows, 2**21):
        best = np.argpartition(strip, k - 1, axis=1)[:, :k]
        order = np.take_along_axis(strip, best, axis=1).argsort(axis=1)
        numbers[some] = np.take_along_axis(best, order, axis=1)
        squares[some] = np.take_along_axis(strip, numbers[some], axis=1)
    return _root(squares + _squared_norms(queries)[:, None]), numbers


def classify(rows, classes, queries, k):
    """The commonest class, from 0 up, among each query's k nearest rows."""
    votes = classes[kneighbors(rows, queries, k)[1]]
    return (votes[..., None] == np.arange(classes.max() + 1)).sum(axis=1).argmax(axis=1)


def assign(X, centres):
    return np.concatenate([strip.argmin(axis=1) for _, strip in _scores(X, centres, 2**17)])


def lloyd(X, centres, steps):
    """The centres and labels after at most `steps` steps. An empty cluster keeps its centre."""
    columns, k = np.ascontiguousarray(X.T), len(centres)
    centres, labels = centres.copy(), assign(X, centres)
    for _ in range(steps):
        sums = np.column_stack([np.bincount(labels, column, k) for column in columns])
        counts = np.bincount(labels, minlength=k)[:, None]
        np.divide(sums, counts, out=centres, where=counts > 0)
        before, labels = labels, assign(X, centres)
        if np.array_equal(before, labels):
            break
    return centres, labels


def standardise(X):
    centred = X - X.mean(axis=0)
    deviations = np.sqrt(_squared_norms(centred.T) / len(X))
    centred /= np.where(deviations > 0, deviations, 1)
    return centred
