"""Stores each model of the zoo that is not stored yet, with its frozen predictor and its predictions.

Later versions must keep opening the files, so none is ever written again. Run it after adding an estimator or a format.
"""

import pickle
from pathlib import Path

from zoo import CASES, fitted, forms, predictions

from fastml._stored import FORMAT

if __name__ == "__main__":
    folder = Path(__file__).parent / "stored" / f"format-{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in CASES:
        if not (path := folder / f"{name}.pickle").exists():
            model, X = fitted(name)
            stored = forms(name) | {"X": X, "predictions": predictions(model, X)}
            path.write_bytes(pickle.dumps(stored, protocol=4))
            print("Stored", path.name)
