"""From a file, frame or array to a `Study`."""

from causalrep.study.build import read_study
from causalrep.study.design.columns import env_label
from causalrep.study.new_rows import read_like
from causalrep.study.study import Chunk, Column, Study

__all__ = ["Chunk", "Column", "Study", "env_label", "read_like", "read_study"]
