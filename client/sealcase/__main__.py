import sys

from sealcase.cli import main

sys.exit(main())
