import sys

from cupola._cli import main

sys.exit(main())
