"""``python -m mlsbmp`` is the ``mlsbmp`` command."""

import sys

from mlsbmp.cli.main import main

sys.exit(main())
