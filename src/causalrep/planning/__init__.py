"""What a set of experiments identifies in a linear model, and which experiment to run next."""

from causalrep.planning.planner import plan
from causalrep.planning.proposal import Direction, Plan, Step

__all__ = ["Direction", "Plan", "Step", "plan"]
