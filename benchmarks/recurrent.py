"""Check the recurrent layers' outputs and gradients against PyTorch's, which runs in the peers' environment."""

import pickle
import subprocess
import sys
from typing import Any

import numpy as np

from .race.launcher import PEERS_PYTHON, REPOSITORY

CASES = [(kind, units) for kind in ("Elman", "LSTM") for units in (32, 50, 128)]
FEATURES, RATE = 5, 1e-3


def sequences() -> tuple[list[np.ndarray], np.ndarray]:
    rng = np.random.default_rng(0)
    return [rng.standard_normal((length, FEATURES)) for length in rng.integers(1, 40, 37)], rng.standard_normal(37)


def by_pytorch(kind: str, units: int) -> dict[str, Any]:
    import torch

    torch.set_default_dtype(torch.float64)
    X, y = sequences()
    cell, head = (torch.nn.LSTM if kind == "LSTM" else torch.nn.RNN)(FEATURES, units), torch.nn.Linear(units, 1)
    outputs = torch.cat([head(cell(torch.from_numpy(each))[0][-1]) for each in X])
    ((outputs - torch.from_numpy(y)) ** 2 / 2).mean().backward()
    matrices = [cell.weight_ih_l0, cell.weight_hh_l0]
    return {
        "coefs": [torch.hstack(matrices).detach().numpy(), head.weight.detach().numpy()],
        "intercepts": [(cell.bias_ih_l0 + cell.bias_hh_l0).detach().numpy(), head.bias.detach().numpy()],
        "outputs": outputs.detach().numpy(),
        "gradient": torch.hstack([each.grad for each in matrices]).numpy().T,
    }


def main() -> None:
    from fastml import neural_network

    command = [PEERS_PYTHON, "-m", "benchmarks.recurrent", "pytorch"]
    answers = pickle.loads(subprocess.run(command, cwd=REPOSITORY, capture_output=True, check=True).stdout)
    X, y = sequences()
    step = {"solver": "sgd", "momentum": 0, "alpha": 0, "batch_size": "full", "learning_rate_init": RATE}
    for (kind, units), theirs in zip(CASES, answers, strict=True):
        layers = [getattr(neural_network, kind)(units)]
        model = neural_network.RNNRegressor.from_weights(
            theirs["coefs"], theirs["intercepts"], layout="torch", layers=layers, **step
        )
        outputs, before = model.predict(X), model.coefs_[0]
        gradient = (before - model.partial_fit(X, y).coefs_[0]) / RATE
        errors = abs(outputs - theirs["outputs"]).max(), abs(gradient - theirs["gradient"]).max()
        print(f"{kind}({units}): outputs differ by {errors[0]:.0e}, and gradients by {errors[1]:.0e}")
        if max(errors) > 1e-10:
            sys.exit("That is more than rounding.")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.stdout.buffer.write(pickle.dumps([by_pytorch(*case) for case in CASES]))
    else:
        main()
