"""`python -m planted` is the `planted` command."""

from planted.cli.main import main

main()
