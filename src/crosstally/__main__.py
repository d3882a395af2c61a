import sys

from crosstally.cli import main

sys.exit(main())
