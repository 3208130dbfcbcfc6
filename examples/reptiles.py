"""Why scale matters: a count of legs outweighs four yes-or-no features, until it is scaled."""

import numpy as np

from fastml.neighbors import KNeighborsClassifier
from fastml.preprocessing import Binarizer, MinMaxScaler

# Lays eggs, has scales, is poisonous, is cold-blooded, legs.
ANIMALS = {
    "cobra": [1, 1, 1, 1, 0],
    "rattlesnake": [1, 1, 1, 1, 0],
    "boa": [0, 1, 0, 1, 0],
    "chicken": [1, 1, 0, 0, 2],
    "guppy": [0, 1, 0, 0, 0],
    "dart frog": [1, 0, 1, 0, 4],
}
KINDS = ["a reptile"] * 3 + ["not a reptile"] * 3
ALLIGATOR = [[1, 1, 0, 1, 4]]


def main():
    names, X = np.array(list(ANIMALS)), list(ANIMALS.values())
    views = {
        "Raw features": np.asarray,
        "Legs as yes or no": Binarizer().fit(X).transform,
        "Min-max scaled": MinMaxScaler().fit(X).transform,
    }
    for title, view in views.items():
        model = KNeighborsClassifier(n_neighbors=3).fit(view(X), KINDS)
        print(f"{title}: the alligator is {model.predict(view(ALLIGATOR))[0]}")
        (distances,), (nearest,) = model.kneighbors(view(ALLIGATOR))
        for name, distance in zip(names[nearest], distances, strict=True):
            print(f"    {name:12} {distance:.2f}")


if __name__ == "__main__":
    main()
