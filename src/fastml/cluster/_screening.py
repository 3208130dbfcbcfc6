"""Byte codes for k-means' rows, and labelling by them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._core.codes import byte_speedup, choose_frame, encode_panels, encoding_cost
from fastml._core.costs import labelling_cost
from fastml._core.machine import aligned
from fastml._core.metric import Metric
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Floats
from fastml._kernels import assignment, encoding, values
from fastml.cluster._base import nearest_centres


class RowCodes(NamedTuple):
    codes: Array
    centre: Floats
    unit: float


def screen_cost(rows: Floats, k: int) -> float:
    """Rough nanoseconds to label a row by bytes, once it is encoded."""
    width: int = rows.shape[1]
    words: int = values.lanes(rows) * rows.itemsize // 4
    speedup = byte_speedup(rows)
    return 45 + (k + -k % words) * (width / speedup + 16) * 0.14 / words if speedup else np.inf


def encode_rows(rows: Floats, n_jobs: int | None) -> RowCodes:
    found = RowCodes(_empty_codes(rows), *choose_frame(rows))
    encode = partial(encoding.encode_rows, rows, found.centre, found.unit, found.codes)
    run_chunks(encode, len(rows), encoding_cost(rows), n_jobs)
    return found


def label_batch(rows: Floats, centres: Floats, n_jobs: int | None) -> Array:
    """The nearest centres of one batch, which repays byte codes only for many long centres."""
    k = len(centres)
    bytes_cost = len(rows) * screen_cost(rows, k) + (len(rows) + k) * encoding_cost(rows) + 40_000
    if bytes_cost < len(rows) * labelling_cost(rows, k, Metric(2)):
        return label_once(rows, centres, n_jobs)
    return nearest_centres(rows, centres, Metric(2), n_jobs)[1]


def label_once(rows: Floats, centres: Floats, n_jobs: int | None) -> Array:
    """Each row's nearest centre."""
    frame = choose_frame(rows[:: len(rows) // 16 + 1])
    labels, codes = np.zeros(len(rows), np.int32), _empty_codes(rows)
    step = assignment.Assignment(rows, centres, labels, 0)
    step.start_screening(codes, frame[1], np.arange(len(centres)))
    step.take_codes(encode_panels(centres, *frame, n_jobs))

    def label(start: int, stop: int) -> None:
        encoding.encode_rows(rows, *frame, codes, start, stop)
        step.assign(start, stop)

    run_chunks(label, len(rows), encoding_cost(rows) + screen_cost(rows, len(centres)), n_jobs, 6)
    return labels


def _empty_codes(rows: Floats) -> Array:
    return aligned((len(rows), encoding.code_words(rows)), np.dtype(np.int32))
