"""`python -m teachsafe`"""

from teachsafe.cli import main

raise SystemExit(main())
