"""Scales, classifies and clusters handwritten digits, and reduces a photograph to 16 colours."""

import sys
import timeit
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, load_sample_image

import fastml
from fastml.cluster import KMeans
from fastml.metrics import accuracy_score, adjusted_rand_score, pairwise_distances
from fastml.model_selection import train_test_split
from fastml.neighbors import KNeighborsClassifier
from fastml.preprocessing import StandardScaler

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
import plain_numpy

COLOURS, STEPS = 16, 30
PICTURE = "demo.png"


def compare(job, describe, ours, theirs):
    """Print both sides' results and best times, and return fastml's result."""
    results = ours(), theirs()
    times = [1000 * min(timeit.repeat(call, number=1, repeat=3)) for call in (ours, theirs)]
    print(f"\n{job}: {times[1] / times[0]:.1f} times numpy's speed")
    for side, time, result in zip(("fastml", "numpy"), times, results, strict=True):
        print(f"  {side:6} {time:8.2f} ms   {describe(result)}")
    return results[0]


def cluster(job, describe, X, k):
    """Both sides take the same steps from the same distinct rows."""
    start = np.random.default_rng(0).choice(np.unique(X, axis=0), k, replace=False)

    def ours():
        model = KMeans(k, init=start, max_iter=STEPS, tol=0).fit(X)
        return model.cluster_centers_, model.labels_

    return compare(
        job, lambda fit: describe(*fit), ours, lambda: plain_numpy.lloyd(X, start, STEPS)
    )


def study_digits():
    X, y = load_digits(return_X_y=True)
    X = np.ascontiguousarray(X)
    scaled = compare(
        f"Scale {len(X):,} digits of {X.shape[1]} pixels",
        lambda Z: f"{np.isclose(Z.std(axis=0), 1).sum()} pixels of variance 1, the rest blank",
        lambda: StandardScaler().fit_transform(X),
        lambda: plain_numpy.standardise(X),
    )
    compare(
        "Measure every pair",
        lambda D: f"mean {D.mean():.3f}; a digit is at most {D.diagonal().max():.1g} from itself",
        lambda: pairwise_distances(scaled),
        lambda: plain_numpy.euclidean(scaled, scaled),
    )
    known, new, y_known, y_new = train_test_split(scaled, y, random_state=0)
    compare(
        f"Classify {len(new)} held-out digits by their 3 nearest neighbours",
        lambda guesses: f"{accuracy_score(y_new, guesses):.1%} right",
        lambda: KNeighborsClassifier(3).fit(known, y_known).predict(new),
        lambda: plain_numpy.classify(known, y_known, new, 3),
    )
    centres, _ = cluster(
        "Sort the unscaled digits into 10 clusters",
        lambda _, labels: f"adjusted Rand index {adjusted_rand_score(y, labels):.3f}",
        X,
        10,
    )
    return np.hstack(centres.reshape(-1, 8, 8))


def reduce_colours(photograph):
    pixels = photograph.reshape(-1, 3).astype(np.float32)
    palette, labels = cluster(
        f"Reduce {len(pixels):,} pixels to {COLOURS} colours",
        lambda palette, labels: f"mean error {abs(palette[labels] - pixels).mean():.1f} of 255",
        pixels,
        COLOURS,
    )
    return palette.round().astype(np.uint8)[labels].reshape(photograph.shape)


def main():
    fastml.show_config()
    photograph = load_sample_image("china.jpg")
    pictures = {
        "The centres of 10 clusters of digits": study_digits(),
        "The photograph": photograph,
        f"In {COLOURS} colours": reduce_colours(photograph),
    }
    centres, before, after = pictures
    figure = Figure(figsize=(12, 6), layout="constrained")
    panels = figure.subplot_mosaic([[before, after], [centres, centres]], height_ratios=[3, 1])
    for title, picture in pictures.items():
        panels[title].imshow(picture, cmap="gray_r")
        panels[title].set(title=title, xticks=[], yticks=[])
    figure.savefig(PICTURE)
    print(f"\nSaved {PICTURE}")


if __name__ == "__main__":
    main()
