"""The one list of workloads. Parameters that are not named keep their defaults."""

from fnmatch import fnmatchcase

from sklearn.model_selection import StratifiedKFold

from .workload import Workload

C10 = {"C": 10}
CUBIC = {"kernel": "poly", "degree": 3, "coef0": 1.0}
SEEDED = {"random_state": 0}
# The splitter doesn't shuffle, so every contender searches on the same folds.
SEARCH = {"Cs": (0.1, 1, 10, 100), "gammas": (0.003, 0.01, 0.03, 0.1), "cv": StratifiedKFold(5)}

WORKLOADS = (
    Workload("svm/fit-letter", "letter", 16_000, "svm.SVC", C10),
    Workload("svm/fit-adult", "adult", 27_000, "svm.SVC"),
    Workload("svm/fit-fashion", "fashion", 10_000, "svm.SVC", C10),
    Workload("svm/fit-california", "california", 16_640, "svm.SVR", C10, metric="r2"),
    Workload("svm/fit-small", "adult", 500, "svm.SVC"),
    Workload("svm/fit-few-support", "separated", 100_000, "svm.SVC"),
    Workload("svm/fit-bio", "bio", 30_000, "svm.SVC"),
    Workload("svm/fit-nu-adult", "adult", 10_000, "svm.NuSVC", {"nu": 0.4}),
    Workload("svm/fit-one-class-bio", "bio", 15_000, "svm.OneClassSVM", {"nu": 0.1}, metric="coverage"),
    Workload("svm/fit-poly-adult", "adult", 10_000, "svm.SVC", CUBIC),
    Workload("svm/fit-text", "text", 4000, "svm.SVC"),
    Workload("svm/predict-letter", "letter", 16_000, "svm.SVC", C10, task="predict"),
    Workload("svm/predict-adult", "adult", 10_000, "svm.SVC", task="predict"),
    Workload("svm/predict-fashion", "fashion", 5000, "svm.SVC", C10, task="predict"),
    Workload("svm/predict-california", "california", 10_000, "svm.SVR", C10, task="predict", metric="r2"),
    Workload("svm/search-adult", "adult", 4000, "svm.SVCCV", SEARCH),
    # One row at a time, as a service predicts.
    Workload("row/svc-adult", "adult", 4000, "svm.SVC", task="predict-row"),
    Workload("row/svc-letter", "letter", 4000, "svm.SVC", C10, task="predict-row"),
    Workload("row/svr-california", "california", 4000, "svm.SVR", C10, task="predict-row", metric="r2"),
    # Linear models, on wide sparse text and on narrow dense tables.
    Workload("linear/svc-text", "text", 100_000, "svm.LinearSVC", SEEDED),
    Workload("linear/svc-text-topics", "text-topics", 20_000, "svm.LinearSVC", SEEDED),
    Workload("linear/svc-adult", "adult", 27_000, "svm.LinearSVC", SEEDED),
    Workload("linear/svc-bio", "bio", 141_751, "svm.LinearSVC", SEEDED),
    Workload("linear/svr-text", "text-ratings", 100_000, "svm.LinearSVR", SEEDED, metric="r2"),
    Workload("linear/svr-california", "california", 16_640, "svm.LinearSVR", SEEDED, metric="r2"),
    # What `make bench` runs: no download, no peer, and a few minutes in all.
    Workload("quick/fit-binary", "overlapping", 5000, "svm.SVC"),
    Workload("quick/fit-digits", "digits", None, "svm.SVC", C10),
    Workload("quick/fit-regression", "friedman", 4000, "svm.SVR", metric="r2"),
    Workload("quick/fit-few-support", "separated", 50_000, "svm.SVC"),
    Workload("quick/fit-text", "text", 1000, "svm.SVC"),
    Workload("quick/predict", "overlapping", 2000, "svm.SVC", task="predict"),
    Workload("quick/row", "overlapping", 2000, "svm.SVC", task="predict-row"),
    Workload("quick/search", "overlapping", 500, "svm.SVCCV", SEARCH),
    Workload("quick/linear-text", "text", 10_000, "svm.LinearSVC", SEEDED),
)

BY_NAME = {workload.name: workload for workload in WORKLOADS}


def select(patterns: list[str]) -> list[Workload]:
    """Return the workloads whose names contain any of the patterns, which may hold shell wildcards."""
    chosen: set[str] = set()
    for pattern in patterns:
        names = {name for name in BY_NAME if fnmatchcase(name, f"*{pattern}*")}
        if not names:
            raise ValueError(f"No workload matches {pattern!r}. The workloads are {', '.join(BY_NAME)}.")
        chosen |= names
    return [workload for workload in WORKLOADS if workload.name in chosen]
