"""Every picture in `fastml.plot`, on the wines that come with scikit-learn."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

from fastml import plot
from fastml.cluster import sweep_k
from fastml.linear_model import LassoCV, lasso_path
from fastml.metrics import pairwise_distances
from fastml.model_selection import KFold, train_test_split
from fastml.neighbors import KNeighborsClassifier
from fastml.preprocessing import StandardScaler

PICTURE = "gallery.png"


def draw_clusters(X, panels):
    sweep = sweep_k(X, range(1, 9), n_init=10, random_state=0)
    plot.clusters(X, sweep.best.labels_, sweep.best.cluster_centers_, ax=panels["clusters"])
    plot.sweep(sweep, ax=panels["sweep"])


def draw_classifier(X, y, panels):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
    model = KNeighborsClassifier(9, weights="distance").fit(X_train, y_train)
    scores = model.predict_proba(X_test)
    plot.decision_regions(model, X_train, y_train, ax=panels["decision_regions"])
    plot.confusion_matrix(y_test, model.predict(X_test), ax=panels["confusion_matrix"])
    plot.roc_curve(y_test, scores, ax=panels["roc_curve"])
    plot.precision_recall_curve(y_test, scores, ax=panels["precision_recall_curve"])


def draw_path(X, y, names, ax):
    alphas, coefs, _ = lasso_path(X, y)
    chosen = LassoCV(cv=KFold(shuffle=True, random_state=0)).fit(X, y).alpha_
    plot.regularization_path(alphas, coefs, names, chosen=chosen, ax=ax)


def main():
    wines = load_wine()
    X, y = StandardScaler().fit_transform(wines.data), wines.target_names[wines.target]
    layout = [
        ["clusters", "sweep", "decision_regions"],
        ["roc_curve", "precision_recall_curve", "confusion_matrix"],
        ["regularization_path", "regularization_path", "distance_matrix"],
    ]
    figure, panels = plt.subplot_mosaic(layout, figsize=(13, 9), layout="constrained")
    draw_clusters(X, panels)
    draw_classifier(X[:, :2], y, panels)
    panels["decision_regions"].set(xlabel=wines.feature_names[0], ylabel=wines.feature_names[1])
    draw_path(X[:, -4:], X[:, 0], wines.feature_names[-4:], panels["regularization_path"])
    plot.distance_matrix(pairwise_distances(X[::30]), y[::30], ax=panels["distance_matrix"])
    for name, panel in panels.items():
        panel.set_title(name, family="monospace")
    figure.savefig(PICTURE, dpi=80)
    print(f"Saved {PICTURE}")


if __name__ == "__main__":
    main()
