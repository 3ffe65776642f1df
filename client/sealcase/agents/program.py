"""Says how to start Sealcase itself from among an agent's variables."""

import os
import sys

# A command's `PYTHONPATH=.` could put the project's modules in place of ours, and its `HOME` could hide ours. So Python
# is isolated from both, and is told where we and our libraries were found.
_FOUND_IN = [folder for folder in sys.path if os.path.isabs(folder)]
_START = f"import sys; sys.path += {_FOUND_IN!a}; from sealcase.cli import program; program()"

SEALCASE = (sys.executable, "-I", "-X", "utf8", "-c", _START)
