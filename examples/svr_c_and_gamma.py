"""Tabulate how C and gamma change an SVR's error, and its number of support vectors."""

from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from fastml.svm import SVRCV

CS = [1, 10, 100, 1000]
GAMMAS = [0.001, 0.01, 0.1, 1]

X, y = load_diabetes(return_X_y=True)
search = SVRCV(Cs=CS, gammas=GAMMAS, epsilons=[20], scoring="neg_root_mean_squared_error").fit(scale(X), y)
errors = -search.cv_results_["mean_test_score"].reshape(len(CS), len(GAMMAS))
supports = search.cv_results_["mean_n_support"].reshape(len(CS), len(GAMMAS))

print("Cross-validated RMS error (support vectors)")
print("C \\ gamma" + "".join(f"{gamma:>14}" for gamma in GAMMAS))
for C, row_errors, row_supports in zip(CS, errors, supports, strict=True):
    print(f"{C:>9}" + "".join(f"{e:8.1f} ({n:3.0f})" for e, n in zip(row_errors, row_supports, strict=True)))
print(f"Best: {search.best_params_}. Small values of both underfit, and large values of both overfit.")
