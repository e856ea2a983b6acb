"""``python -m refprior``."""

from refprior.cli.main import main

main()
