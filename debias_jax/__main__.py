"""Runs the command line as `python -m debias_jax`."""

from debias_jax.cli.main import main

main()
