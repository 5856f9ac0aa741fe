"""Reasoning from knowledge: Bayesian networks, and expert systems of rules or of weights."""

from fastml.knowledge._bayesian_network import BayesianNetwork
from fastml.knowledge._beliefs import Beliefs
from fastml.knowledge._expert_system import ExpertSystem, Question
from fastml.knowledge._knowledge_base import KnowledgeBase
from fastml.knowledge._neural import NeuralExpertSystem
from fastml.knowledge._rules import Condition, Rule

__all__ = [
    "BayesianNetwork",
    "Beliefs",
    "Condition",
    "ExpertSystem",
    "KnowledgeBase",
    "NeuralExpertSystem",
    "Question",
    "Rule",
]
