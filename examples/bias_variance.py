"""As k grows, the variance of a k-nearest-neighbours regressor falls and its bias rises.

At small k the bootstrap's bias² also holds the training set's own noise, which all samples share.
"""

import matplotlib.pyplot as plt
import numpy as np

from fastml.model_selection import bias_variance
from fastml.neighbors import KNeighborsRegressor

NEIGHBOURS = [1, 2, 3, 5, 8, 12, 20, 30, 45, 70]
NOISE = 0.4
PICTURE = "bias_variance.png"


def observe(count, rng):
    X = rng.uniform(-3, 3, (count, 1))
    return X, np.sin(2 * X[:, 0]) + rng.normal(0, NOISE, count)


def main():
    rng = np.random.default_rng(0)
    train, test = observe(200, rng), observe(1000, rng)
    splits = [
        bias_variance(KNeighborsRegressor(k), *train, *test, n_rounds=100, random_state=0)
        for k in NEIGHBOURS
    ]
    print("  k  error = bias² and noise + variance")
    for k, (error, bias_squared, variance) in zip(NEIGHBOURS, splits, strict=True):
        print(f"{k:3} {error:6.3f} {bias_squared:17.3f} {variance:10.3f}")

    figure, panel = plt.subplots(figsize=(7, 4.5), layout="tight")
    panel.plot(NEIGHBOURS, splits, "o-", label=["squared error", "bias² and noise", "variance"])
    panel.axhline(NOISE**2, linestyle="--", color="gray", label="noise alone")
    panel.set(xscale="log", xlabel="neighbours (k)", ylabel="mean over the test rows", ylim=0)
    panel.set_xticks(NEIGHBOURS, map(str, NEIGHBOURS))
    panel.minorticks_off()
    panel.set_title("Few neighbours follow the noise, and many miss the curve")
    panel.legend()
    figure.savefig(PICTURE)
    print(f"Saved {PICTURE}")


if __name__ == "__main__":
    main()
