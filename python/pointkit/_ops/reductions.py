"""The ways in which operators merge rows."""

from typing import Literal, TypeAlias

Reduction: TypeAlias = Literal["sum", "mean", "max", "min"]

REDUCTIONS = ("sum", "mean", "max", "min")
SUM, MEAN, MAX, MIN = map(REDUCTIONS.index, ("sum", "mean", "max", "min"))
