"""A program with a stall in it, and what its fix is expected to do."""

from typing import NamedTuple

TORCH = """\
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
"""
NUMPY = "import numpy as np\n\nrng = np.random.RandomState(0)\n"
TF1 = "import numpy as np\nimport tensorflow as tf\n\nrng = np.random.RandomState(0)\n"


class Case(NamedTuple):
    rule: str
    name: str
    header: str
    code: str
    expected: tuple = ()
    """Texts that the fixed program holds."""
    safety: str = "unsafe"
    declined: str = ""
    """If set, there must be no fix, and for this reason."""
    left: int = 0
    interpreter: str = "frameworks_python"


class Cases(list):
    def about(self, rule, header, interpreter="frameworks_python"):
        """Sets the rule, the opening lines and the interpreter of the cases that follow."""
        self._rule, self._header, self._interpreter = rule, header, interpreter

    def fixed(self, name, code, *expected, **options):
        options["interpreter"] = self._interpreter
        self.append(Case(self._rule, name, self._header, code, expected, **options))

    def declined(self, name, code, reason):
        self.append(Case(self._rule, name, self._header, code, declined=reason))
