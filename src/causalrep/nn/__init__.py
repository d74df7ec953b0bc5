"""The neural core: one trainer, and the networks that every nonlinear method shares. It needs the extra `neural`.

A method is a `Task` (a prior over latents, and the examples that it explains) and a way to read the graph.
"""

from causalrep.nn.learning import FittedFlow, learn
from causalrep.nn.objective import Prior, Task

__all__ = ["FittedFlow", "Prior", "Task", "learn"]
