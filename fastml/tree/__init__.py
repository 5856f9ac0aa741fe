"""Decision trees, which take text columns and gaps as they come."""

from fastml.tree._cart import DecisionTreeClassifier, DecisionTreeRegressor
from fastml.tree._conditions import Condition
from fastml.tree._multiway import C45Classifier, ID3Classifier, split_scores
from fastml.tree._nodes import Node, export_nodes
from fastml.tree._oblique import ObliqueTreeClassifier
from fastml.tree._rules import Rule, RuleSet, export_rules
from fastml.tree._structure import Tree
from fastml.tree._text import export_text

__all__ = [
    "C45Classifier",
    "Condition",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "Node",
    "ObliqueTreeClassifier",
    "Rule",
    "RuleSet",
    "Tree",
    "export_nodes",
    "export_rules",
    "export_text",
    "split_scores",
]
