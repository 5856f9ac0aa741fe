"""NeuralExpertSystem."""

import warnings
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from fastml._base import Classifier, Estimator, check_table, encode_labels, sharing_docs
from fastml._columns import Categories, Encoder, find_categories, is_gap
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import COUNT, NON_NEGATIVE, RANDOM_STATE, RUN_RULES, one_of
from fastml._parameters import Rule as ParameterRule
from fastml._types import Data, Floats, Seed
from fastml.knowledge._bounds import Network, always_wins, bound_lead
from fastml.knowledge._rules import Condition, Rule, plain
from fastml.knowledge._tables import listed, unknown_value
from fastml.neural_network import MLPClassifier

Known = Mapping[Any, Any] | None
_AUTO_UNITS, _MAX_ITER = 16, 500


@sharing_docs()
class NeuralExpertSystem(Classifier, Estimator[Network]):
    """A network that is trained on cases, and then reasons about a new one that is only partly known.

    Inputs may be text, booleans or numbers, with gaps. A number beyond the cases' range counts as its nearer end.
    A column of only 0, 1 and -1 holds categories.

    Parameters
    ----------
    hidden_units : int or "auto", default="auto"
        Rectifiers, in one layer. With none it is a linear machine, whose rules are shortest. By default it has 16 if
        they halve the linear machine's errors on the cases.
    alpha : float, default=0.01
        The L2 penalty.
    random_state : int or RandomState, default=0
    %(threads)s

    Attributes
    ----------
    classes_ : ndarray
    inputs_ : list
        The columns' names, or their numbers.
    network_ : MLPClassifier

    Examples
    --------
    >>> cases = [[a, b] for a in ("dry", "wet") for b in ("cold", "warm")]
    >>> expert = NeuralExpertSystem().fit(cases, ["stay", "walk", "stay", "stay"])
    >>> expert.conclude({0: "dry"}), expert.next_question({0: "dry"})
    (None, 1)
    >>> print(expert.explain({0: "wet", 1: "warm"}))
    if 0 = wet then class = stay
    """

    _rules: ClassVar[Mapping[str, ParameterRule]] = RUN_RULES | {
        "hidden_units": COUNT | one_of("auto"),
        "alpha": NON_NEGATIVE,
        "random_state": RANDOM_STATE,
    }
    max_time = None
    verbose = False

    hidden_units: int | str
    alpha: float
    random_state: Seed
    classes_: NDArray[Any]
    inputs_: list[Any]
    network_: MLPClassifier
    _categories: Categories
    _ranges: Floats  # the least and greatest of each input
    _usual: list[Floats]  # each input's mean share of each of its corners, which stands in for a gap
    _target: Any

    def __init__(
        self,
        hidden_units: int | str = "auto",
        *,
        alpha: float = 0.01,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Data, y: Data) -> Self:
        """Learn from cases and their conclusions."""
        return self._run_fit(X, y)

    def _encoded(self, table: Data) -> Floats:
        return check_array(Encoder(self._categories)(table), dtype=np.float64, ensure_all_finite="allow-nan")  # type: ignore[no-any-return]

    def _shares(self, number: int, column: Floats) -> Floats:
        """Of each of the input's corners, for each row. A gap has none."""
        if (values := self._categories[number]) is not None:
            return np.asarray(column[:, None] == np.arange(max(1, len(values))), np.float64)
        low, high = self._ranges[number]
        share = (column.clip(low, high) / 2 - low / 2) / (high / 2 - low / 2 or 1)
        return np.nan_to_num(np.column_stack([1 - share, share]))  # type: ignore[no-any-return]

    def _features(self, encoded: Floats) -> Floats:
        require_memory(
            16 * len(encoded) * sum(map(len, self._usual)), "The coded cases", "Drop inputs with many values."
        )
        blocks = zip(range(encoded.shape[1]), encoded.T, self._usual, strict=True)
        return np.hstack(
            [np.where(np.isnan(column)[:, None], 0, self._shares(k, column) - usual) for k, column, usual in blocks]
        )

    def _trained(self, features: Floats, codes: NDArray[Any], units: int) -> MLPClassifier:
        network = MLPClassifier(
            (units,) * (units > 0),
            solver="lbfgs",
            alpha=self.alpha,
            max_iter=_MAX_ITER,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # only the winners matter
            return network.fit(features, codes)

    def _fit(self, job: native.Job, *data: Any) -> None:
        table, y = check_table(self, data[0], reset=True, sparse=False), data[1]
        self.classes_, codes = encode_labels(self, y, table.shape[0])
        self.inputs_ = list(getattr(table, "columns", range(table.shape[1])))
        self._target = "class" if (name := getattr(y, "name", None)) in (None, "") else name
        self._categories = find_categories(
            table,
            slice(None),
            lambda _, column: bool(np.isin(column[~np.isnan(column)], (-1, 0, 1)).all()),
        )
        encoded = self._encoded(table)
        self._ranges = np.column_stack([np.fmin.reduce(encoded), np.fmax.reduce(encoded)])
        self._usual = [self._usual_shares(number, column[~np.isnan(column)]) for number, column in enumerate(encoded.T)]
        features = self._features(encoded)
        self.network_ = self._trained(features, codes, 0 if isinstance(self.hidden_units, str) else self.hidden_units)
        if self.hidden_units == "auto" and (errors := 1 - self.network_.score(features, codes)):
            deeper = self._trained(features, codes, _AUTO_UNITS)
            self.network_ = deeper if 1 - deeper.score(features, codes) <= errors / 2 else self.network_

    def _usual_shares(self, number: int, known: Floats) -> Floats:
        if (values := self._categories[number]) is None:
            return self._shares(number, known).mean(axis=0)  # type: ignore[no-any-return]
        return np.bincount(known.astype(np.int64), minlength=len(values)) / len(known) if values else np.ones(1)

    def _build_predictor(self) -> Network:
        biases: list[Any] = self.network_.intercepts_
        matrices: list[Any] = self.network_.coefs_
        first, *later = matrices
        weights, last_biases = (later[0], biases[1]) if later else (np.eye(first.shape[1]), 0 * biases[0])
        if len(last_biases) == 1:  # the score of the second class against the first
            weights, last_biases = np.column_stack([0 * weights, weights]), np.append(0, last_biases)
        blocks = np.split(first, np.cumsum(list(map(len, self._usual)))[:-1])
        corners = [block - usual @ block for block, usual in zip(blocks, self._usual, strict=True)]
        return Network(
            corners, [each is None for each in self._categories], biases[0], weights, last_biases, bool(later)
        )

    def predict(self, X: Data) -> NDArray[Any]:
        """The class of each row. A gap, or a value that no case had, counts as that input's mean."""
        check_is_fitted(self)
        return self.classes_[  # type: ignore[no-any-return]
            self.network_.predict(self._features(self._encoded(check_table(self, X, reset=False, sparse=False))))
        ]

    def _read(self, known: Known) -> tuple[dict[int, Any], list[Floats]]:
        """The known values by their inputs' numbers, and the corners that each input has left."""
        values, corners = {}, list(self._predictor.corners)
        for name, value in () if known is None else known.items():
            if name not in self.inputs_:
                raise ValueError(f"{name!r} is an unknown input. The inputs are {listed(self.inputs_)}.")
            if is_gap(value):
                continue
            categories = self._categories[number := self.inputs_.index(name)]
            if categories is not None and value not in categories:
                raise unknown_value(name, value, categories)
            if categories is None and not isinstance(value, Real):
                raise ValueError(f"{name!r} must be a number. Got {value!r}.")
            code = value if categories is None else categories.index(value)
            values[number], corners[number] = (
                plain(value),
                self._shares(number, np.array([code], np.float64)) @ corners[number],
            )
        return values, corners

    def _likeliest(self, values: dict[int, Any], corners: list[Floats]) -> int:
        """With the unknown inputs at their means, which add nothing."""
        return int(
            self._predictor.scores(self._predictor.first_biases + sum(corners[each][0] for each in values)).argmax()
        )

    def conclude(self, known: Known = None) -> Any:
        """The class, from a mapping of the inputs that are known, or None if the others could still change it."""
        values, corners = self._read(known)
        winner = self._likeliest(values, corners)
        return self.classes_[[winner]].tolist()[0] if always_wins(self._predictor, corners, winner) else None

    def next_question(self, known: Known = None) -> Any:
        """The input that could sway the answer most, or None if there is a conclusion or nothing left to ask.

        An input that is given as None can't be had, and is not asked for.
        """
        values, corners = self._read(known)
        if always_wins(self._predictor, corners, winner := self._likeliest(values, corners)):
            return None
        sway = bound_lead(self._predictor, corners, winner).sway
        left = [k for k, name in enumerate(self.inputs_) if sway[k] > 0 and (known is None or name not in known)]
        return self.inputs_[max(left, key=lambda k: sway[k])] if left else None

    def consult(self, ask: Callable[[Any], Any], known: Known = None) -> dict[Any, Any]:
        """Call `ask` with each next question, for its value or None. Returns all that is then known."""
        answers = {} if known is None else dict(known.items())
        while (name := self.next_question(answers)) is not None:
            answers[name] = ask(name)
        return answers

    def explain(self, known: Known) -> Rule:
        """The conclusion as a rule, which holds whatever the other inputs are, and needs each of its conditions."""
        (values, corners), network = self._read(known), self._predictor
        if not always_wins(network, corners, winner := self._likeliest(values, corners)):
            raise ValueError("There is no conclusion yet: the unknown inputs could still change it. See next_question.")

        def widens(number: int, wider: Floats) -> bool:
            if holds := always_wins(network, [*corners[:number], wider, *corners[number + 1 :]], winner):
                corners[number] = wider
            return holds

        def lead_without(number: int) -> float:
            return bound_lead(
                network, [*corners[:number], network.corners[number], *corners[number + 1 :]], winner
            ).least

        needed = [k for k in sorted(values, key=lead_without, reverse=True) if not widens(k, network.corners[k])]
        conditions = []
        for number in reversed(needed):
            ends = zip(("<=", ">="), network.corners[number], strict=True) if network.is_number[number] else ()
            sign = next((sign for sign, end in ends if widens(number, np.vstack([corners[number], end]))), "=")
            conditions.append(Condition(self.inputs_[number], sign, values[number]))
        return Rule(None, tuple(conditions), (self._target, self.classes_[[winner]].tolist()[0]))
