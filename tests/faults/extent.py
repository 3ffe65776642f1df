"""`make faults` runs the long suite, from a new seed. Otherwise these tests are quick, and the same every time."""

import os

LONG = bool(os.environ.get("FAULTS_LONG"))
SEED = int(os.environ.get("FAULTS_SEED", 1))
