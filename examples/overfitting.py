"""A polynomial of degree 12 over-fits 20 points. Ridge, the lasso and a prior each cure it."""

import matplotlib.pyplot as plt
import numpy as np

from fastml.linear_model import BayesianRidge, LassoCV, LinearRegression, RidgeCV
from fastml.metrics import root_mean_squared_error
from fastml.model_selection import KFold
from fastml.preprocessing import PolynomialFeatures

DEGREE, NOISE = 12, 0.2
PICTURE = "overfitting.png"


def truth(x):
    return np.sin(3 * x)


def observe(count, rng):
    x = rng.uniform(-1, 1, count)
    return x, truth(x) + rng.normal(0, NOISE, count)


def powers(x):
    return PolynomialFeatures(DEGREE, include_bias=False).fit_transform(x[:, None])


def main():
    rng = np.random.default_rng(1)
    (x, y), (x_new, y_new) = observe(20, rng), observe(2000, rng)
    grid = np.linspace(-1, 1, 400)
    models = {
        "Least squares": LinearRegression(),
        "Ridge": RidgeCV(alphas=np.logspace(-6, 2, 50)),
        "Lasso": LassoCV(cv=KFold(5, shuffle=True, random_state=0)),
        "Bayesian ridge": BayesianRidge(),
    }
    figure, panels = plt.subplots(2, 2, figsize=(10, 7), sharex=True, sharey=True, layout="tight")
    print(f"{'RMS error':15} training   new  weights in use   (the noise is {NOISE})")
    for panel, (name, model) in zip(panels.flat, models.items(), strict=True):
        model.fit(powers(x), y)
        seen = root_mean_squared_error(y, model.predict(powers(x)))
        unseen = root_mean_squared_error(y_new, model.predict(powers(x_new)))
        print(f"{name:15} {seen:8.2f} {unseen:5.2f} {np.count_nonzero(model.coef_):15}")
        panel.plot(grid, truth(grid), "--", color="gray", label="truth")
        panel.plot(x, y, "o", color="black", markersize=4, label="training data")
        panel.plot(grid, model.predict(powers(grid)), color="C0", label="fit")
        if isinstance(model, BayesianRidge):
            mean, deviation = model.predict(powers(grid), return_std=True)
            band = mean - 1.645 * deviation, mean + 1.645 * deviation
            panel.fill_between(grid, *band, color="C0", alpha=0.2, label="90% of new data")
            panel.legend(loc="upper left")
        panel.set(title=f"{name}\nerror {seen:.2f} in training, {unseen:.2f} on new data")
        panel.set(xlabel="x", ylabel="y", ylim=(-2, 2))
        panel.label_outer()
    figure.savefig(PICTURE)
    print(f"Saved {PICTURE}")


if __name__ == "__main__":
    main()
