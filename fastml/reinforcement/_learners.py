"""QLearning and SARSA."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, draw_seed, sharing_docs, warn_of_shortfall
from fastml._chances import as_distributions
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import (
    AT_LEAST_ONE,
    FINITE,
    FRACTION,
    NONE,
    RANDOM_STATE,
    RUN_RULES,
    SHARE,
    Rule,
    check_parameters,
    one_of,
)
from fastml._types import Data, Floats, Indices, Seed
from fastml.reinforcement._environments import World, numbered, size_of
from fastml.reinforcement._logs import Log, best_values, followed_values
from fastml.reinforcement._process import Process, as_reals, require_finite_values

_LOG_RULES = dict.fromkeys(("n_states", "n_actions"), NONE | AT_LEAST_ONE)
_TOO_MANY = 2.0**53  # states or actions, for a float to tell them apart

_documented = sharing_docs(
    learner="""
    Parameters
    ----------
    discount : float, default=0.99
    learning_rate : float or "auto", default="auto"
        By default, it falls for each state and action as its visits to the power -0.6.
    epsilon, initial_epsilon : float, default=0.1 and 1
        The chance of a random action. It falls from the second to the first over the first half of the episodes.
    n_episodes : int, default=30_000
    max_steps : int, default=500
        Of an episode, after which it counts as truncated.
    initial_value : float, default=0
        Of the table. A high one makes it try everything.
    random_state : int or RandomState, optional
        It seeds the environment too.
    max_time : float, optional
        Seconds after which the fit stops, with a usable table and a warning.
    verbose : bool, default=False

    Attributes
    ----------
    q_values_ : (states, actions) ndarray
        From a log, an action that was never taken in a state that was visited has -inf.
    values_, policy_ : (states,) ndarray
        The greatest of each row, and its column.
    episode_returns_ : ndarray
        The sum of each episode's rewards, while it explored.
    """
)


def _simulator(process: Process, start: Data) -> tuple[Any, ...]:
    """See fm_simulator."""
    if start is None:
        going = ~process.is_end | process.is_end.all()
        start = going / going.sum()
    elif np.ndim(start) == 0:
        start = np.arange(process.n_states) == numbered(start, np.array([0, process.n_states]), "start")
    if np.shape(start) != (process.n_states,):
        raise ValueError(f"start must be a state, or a probability for each of {process.n_states}. Got {start!r}.")
    first = as_distributions(as_reals(start, "start")[None], lambda _: "of start")
    rows = sp.vstack([sp.csr_array(each) for each in (*process.transitions, first)], "csr")
    rows.eliminate_zeros()
    cumulative = np.append(0, rows.data.cumsum())
    return rows.indptr.astype(np.int64), rows.indices.astype(np.int64), cumulative, process.rewards, process.is_end


def _range_of(size: int | None, name: str, *columns: Any) -> Indices:
    """By default, from 0 to the greatest."""
    numbers = [as_reals(each, name) for each in columns]
    greatest = max(each.max(initial=0, where=each < _TOO_MANY) for each in numbers)
    return np.array([0, size or int(greatest) + 1])


class _Tabular(Estimator[Indices]):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "discount": SHARE,
        "learning_rate": FRACTION | one_of("auto"),
        "epsilon": SHARE,
        "initial_epsilon": SHARE,
        "n_episodes": AT_LEAST_ONE,
        "max_steps": AT_LEAST_ONE,
        "initial_value": FINITE,
        "random_state": RANDOM_STATE,
    }
    _model_attributes = frozenset({"q_values_"})
    _follows_policy: ClassVar[bool]
    n_jobs = 1

    discount: float
    learning_rate: float | str
    epsilon: float
    initial_epsilon: float
    n_episodes: int
    max_steps: int
    initial_value: float
    random_state: Seed
    q_values_: Floats
    episode_returns_: Floats
    _states: Indices  # see ranges_of
    _actions: Indices

    def __init__(
        self,
        discount: float = 0.99,
        *,
        learning_rate: float | str = "auto",
        epsilon: float = 0.1,
        initial_epsilon: float = 1.0,
        n_episodes: int = 30_000,
        max_steps: int = 500,
        initial_value: float = 0.0,
        random_state: Seed = None,
        max_time: float | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, environment: Any) -> Self:
        """Learn by acting in a Gymnasium environment.

        Its actions must be Discrete, and its observations that or a Tuple or MultiDiscrete of such.
        """
        return self._run_fit(_Tabular._act, environment)

    def fit_matrices(self, transitions: Data, rewards: Data, start: Data = None) -> Self:
        """Learn by acting in a simulation of the matrices that `value_iteration` takes.

        `start` is the first state, or a probability for each. By default, it is any that is not an end state.
        """
        return self._run_fit(_Tabular._simulate, transitions, rewards, start)

    def fit_transitions(
        self,
        states: Data,
        actions: Data,
        rewards: Data,
        next_states: Data,
        terminated: Data = None,
        next_actions: Data = None,
        *,
        n_states: int | None = None,
        n_actions: int | None = None,
    ) -> Self:
        """Learn from logged steps, in any order. States and actions are numbered from 0.

        `terminated` says which steps ended their episode, and is false for one that was only cut off. SARSA needs
        `next_actions`, and gives the values of the policy that made the log. It solves for the table at which the
        updates over the whole log cancel, which replaying it would only approach, so the rate plays no part.
        """
        check_parameters("fit_transitions", _LOG_RULES, locals())
        if self._follows_policy and next_actions is None:
            raise ValueError("SARSA learns from the action that was taken next, so it needs next_actions.")
        ended = np.zeros(np.shape(states), bool) if terminated is None else terminated
        columns = states, actions, rewards, next_states, ended, next_actions if self._follows_policy else actions
        return self._run_fit(_Tabular._solve_log, list(map(np.asarray, columns)), n_states, n_actions)

    def _fit(self, job: native.Job, *data: Any) -> None:
        learn: Callable[..., Floats] = data[0]
        returns = learn(self, job, draw_seed(self.random_state), *data[1:])
        if job.out_of_time():
            warn_of_shortfall("max_time ran out before the learning was done.")
        self._store(q_values_=self.q_values_, episode_returns_=returns)

    def _new_table(self, states: Indices, actions: Indices) -> None:
        shape = size_of(states), size_of(actions)
        require_memory(
            16.0 * shape[0] * shape[1] + 8 * self.n_episodes,
            f"A table of shape {shape}",
            "Number the states from 0, or use fewer.",
        )
        vars(self).update(q_values_=np.full(shape, float(self.initial_value)), _states=states, _actions=actions)

    def _start(self, states: Indices, actions: Indices, seed: int) -> native.Learner:
        self._new_table(states, actions)
        rate = 0 if isinstance(self.learning_rate, str) else self.learning_rate
        return native.Learner(
            self.q_values_, (self._follows_policy, self.discount, rate, self.initial_epsilon, self.epsilon, seed)
        )

    def _act(self, job: native.Job, seed: int, environment: Any) -> Floats:
        world = World(environment, seed)
        return self._start(world.states, world.actions, seed).act(job, world.step, self.n_episodes, self.max_steps)

    def _simulate(self, job: native.Job, seed: int, transitions: Data, rewards: Data, start: Data) -> Floats:
        process = Process(transitions, rewards)
        if self.discount == 1:
            process.require_an_end()
        learner = self._start(np.array([0, process.n_states]), np.array([0, process.n_actions]), seed)
        self.q_values_[process.is_end] = 0
        return learner.simulate(job, _simulator(process, start), self.n_episodes, self.max_steps)

    def _solve_log(self, job: native.Job, seed: int, columns: list[Any], *counts: int | None) -> Floats:
        shapes, (n_states, n_actions) = [each.shape for each in columns], counts
        if len(set(shapes)) != 1 or len(shapes[0]) != 1 or not shapes[0][0]:
            raise ValueError(f"The log's columns must be 1-D, of one length, and not empty. Got shapes {shapes[:5]}.")
        states, actions, rewards, next_states, terminated, next_actions = columns
        going = numbered(terminated, np.array([0, 2]), "terminated") == 0
        if self.discount == 1 and going.all():
            raise ValueError("A discount of 1 needs an end state, but no step in the log is terminated.")
        next_states, next_actions = next_states[going], next_actions[going]
        places = _range_of(n_states, "states", states, next_states)
        moves = _range_of(n_actions, "actions", actions, next_actions)
        self._new_table(places, moves)
        pairs = numbered(states, places, "states") * moves[1] + numbered(actions, moves, "actions")
        next_pairs = np.full(len(pairs), -1)
        next_pairs[going] = numbered(next_states, places, "next_states") * moves[1]
        next_pairs[going] += numbered(next_actions, moves, "next_actions")
        log = Log(pairs, as_reals(rewards, "rewards"), next_pairs)
        solve = followed_values if self._follows_policy else best_values
        self._store(q_values_=solve(log, self.q_values_, self.discount, self.max_time))
        return np.empty(0)

    def _build_predictor(self) -> Indices:
        if self.q_values_.shape != (size_of(self._states), size_of(self._actions)):
            raise ValueError(
                f"q_values_ must have a row for each state and a column for each action. Got {self.q_values_.shape}."
            )
        require_finite_values(self.q_values_.max(axis=1))
        return self.q_values_.argmax(axis=1)  # type: ignore[no-any-return]

    @property
    def policy_(self) -> Indices:
        return self._predictor.copy()

    @property
    def values_(self) -> Floats:
        check_is_fitted(self)
        return self.q_values_.max(axis=1)  # type: ignore[no-any-return]

    def predict(self, observations: Data) -> Any:
        """The best action for one observation, or for each of several, as the environment takes it."""
        actions = self._predictor[numbered(observations, self._states, "Observations")] + self._actions[0]
        return actions if actions.ndim else int(actions)


@_documented
class QLearning(_Tabular):
    """Learns a table of the best values of each state and action, whatever it does to explore.

    %(learner)s

    Examples
    --------
    >>> stay, move = [[1, 0], [0, 1]], [[0, 1], [1, 0]]
    >>> QLearning(0.5, n_episodes=10, random_state=0).fit_matrices([stay, move], [[0, 0], [1, 0]]).predict([0, 1])
    array([1, 0])
    """

    _follows_policy = False


@_documented
class SARSA(_Tabular):
    """Learns the values of the policy that it follows, random actions included, and so keeps away from cliffs.

    %(learner)s

    Examples
    --------
    >>> SARSA(0.5).fit_transitions([0, 1], [0, 0], [0, 4], [1, 1], [False, True], [0, 0]).values_.round(3)
    array([2., 4.])
    """

    _follows_policy = True
