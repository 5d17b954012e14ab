"""`python -m baobian`."""

from baobian.cli.app import main

main()
