"""System identification: models of a plant, from records of its input and output."""

from fastml.sysid._blocks import Hammerstein, Wiener
from fastml.sysid._linear import ARMAX, ARX
from fastml.sysid._narx import NARX
from fastml.sysid._recursive import RecursiveARMAX
from fastml.sysid._residuals import ResidualCheck
from fastml.sysid._volterra import Volterra

__all__ = ["ARMAX", "ARX", "NARX", "Hammerstein", "RecursiveARMAX", "ResidualCheck", "Volterra", "Wiener"]
