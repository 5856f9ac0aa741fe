"""Markov decision processes: solved from their matrices, or learnt from experience."""

from fastml.reinforcement._environments import environment_matrices
from fastml.reinforcement._learners import SARSA, QLearning
from fastml.reinforcement._planning import Solution, evaluate_policy, policy_iteration, value_iteration

__all__ = [
    "SARSA",
    "QLearning",
    "Solution",
    "environment_matrices",
    "evaluate_policy",
    "policy_iteration",
    "value_iteration",
]
