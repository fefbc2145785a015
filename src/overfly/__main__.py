"""`python -m overfly`."""

from overfly.cli import main

main()
