"""The race against other libraries, on tiny cases. No time is judged."""

import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.data import blobs
from benchmarks.peers import jobs, machine, report
from benchmarks.peers.cases import Case
from benchmarks.peers.race import ROOT, Disagreement, Outcome, check_agreement, race

JOBS = [
    jobs.Matrix(1),
    jobs.Matrix(3),
    jobs.Search(20, 5),
    jobs.KMeans(8, 2),
    jobs.Silhouette(),
    jobs.LeastSquares(),
    jobs.PCA(2),
]
OUTCOMES = [
    Outcome(Case("Won", JOBS[0], blobs, 1000, 2, "float32"), times, set())
    for times in ({"fastml": 0.002, "scipy": 1.5, "faiss": 0.05}, {"fastml": 2, "sklearn": 1})
]


def small(job, dtype=np.float64):
    return Case("Small", job, blobs, 400, 4, np.dtype(dtype).name)


def answers(job, library, X):
    return [np.asarray(job.answer(way(), X)) for way in job.ways(library, X)]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: type(job).__name__)
def test_libraries_agree_on_the_same_data_and_not_on_other_data(job, dtype, monkeypatch, rng):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    case, X = small(job, dtype), blobs(400, 4, dtype)
    (ours,) = answers(job, "fastml", X)
    for library in {"scipy", "sklearn"} & set(case.libraries):
        for theirs in answers(job, library, X):
            check_agreement(case, library, theirs, ours)
    (other,) = answers(job, "fastml", X + rng.normal(size=X.shape).astype(dtype))
    with pytest.raises(Disagreement, match="SciPy differs from fastml"):
        check_agreement(case, "scipy", other, ours)


def test_a_step_too_few_or_one_wrong_neighbour_is_a_disagreement(dtype):
    X, kmeans, search = blobs(400, 4, dtype), jobs.KMeans(8, 2), jobs.Search(20, 5)
    both = [answers(job, "fastml", X)[0] for job in (replace(kmeans, steps=1), kmeans)]
    with pytest.raises(Disagreement):
        check_agreement(small(kmeans, dtype), "faiss", *both)

    distances, found = search.ways("fastml", X)[0]()
    wrong = found.copy()
    wrong[7, -1] = wrong[7, 0]
    both = [search.answer((distances, rows), X) for rows in (wrong, found)]
    with pytest.raises(Disagreement):
        check_agreement(small(search, dtype), "faiss", *both)


@pytest.mark.parametrize("theirs", [[1, np.nan], [1, np.inf], [1], [[1, 1]]])
def test_an_answer_of_another_shape_or_without_a_number_is_a_disagreement(theirs):
    with pytest.raises(Disagreement):
        check_agreement(small(JOBS[0]), "faiss", np.array(theirs), np.ones(2))


def test_a_race_compares_what_the_processes_answer(monkeypatch):
    case = small(jobs.PCA(30))._replace(width=40)
    assert race(case, rounds=1, patience=0).seconds.keys() == {"fastml", "sklearn"}
    monkeypatch.setattr(jobs.PCA, "tolerance", lambda *_: 0)  # their rounding differs
    with pytest.raises(Disagreement, match="scikit-learn differs"):
        race(case, rounds=1, patience=0)


def test_every_library_gets_fastml_s_threads_and_no_inherited_blas_setting(monkeypatch, threads):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Prescott")
    threads(7)
    variables = machine.environment()
    assert variables["OMP_NUM_THREADS"] == variables["OPENBLAS_NUM_THREADS"] == "7"
    assert variables.get("OPENBLAS_CORETYPE") != "Prescott"


@pytest.mark.parametrize(("target", "kernel"), [("", "SkylakeX"), ("avx2", "Haswell")])
def test_peers_are_held_to_fastml_s_vectors(monkeypatch, target, kernel):
    monkeypatch.setattr(machine, "_cpu_fact", lambda _: "avx2 avx512vl")
    monkeypatch.setenv("FASTML_TARGET", target)
    variables = machine.environment()
    assert variables["OPENBLAS_CORETYPE"] == kernel
    assert (variables.get("FAISS_SIMD_LEVEL") == "AVX2") == bool(target)


def test_publishing_replaces_only_the_last_figures(tmp_path):
    page = tmp_path / "speed.md"
    shutil.copy(ROOT / "docs/speed.md", page)
    before = page.read_text("utf-8")
    report.publish(OUTCOMES[:1], "An old CPU.", tmp_path)
    report.publish(OUTCOMES, "A new CPU.", tmp_path)
    after = page.read_text("utf-8")
    assert after.split(report.START)[0] == before.split(report.START)[0]
    assert after.split(report.END)[1] == before.split(report.END)[1]
    assert "An old CPU." not in after
    assert (
        "| Won | blobs, 1,000 x 2, float32 | 2.0 | 1,500 |  | **50** |  | 25 |\n"
        "| Won | blobs, 1,000 x 2, float32 | 2,000 |  | **1,000** |  |  | 0.50 |\n\nA new CPU."
    ) in after
    assert ElementTree.parse(tmp_path / "peers.svg").getroot().tag.endswith("svg")


def test_a_page_without_its_markers_is_left_alone(tmp_path):
    (tmp_path / "speed.md").write_text(report.START)
    with pytest.raises(ValueError, match="must hold"):
        report.publish(OUTCOMES, "", tmp_path)
    assert (tmp_path / "speed.md").read_text() == report.START


def test_a_bar_runs_from_level_to_the_ratio():
    (ax,) = report.chart(OUTCOMES).axes
    assert [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches] == [
        (1, 25),
        (1, 0.5),
    ]
