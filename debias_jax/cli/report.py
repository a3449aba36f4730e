"""Prints a sweep's tables, and writes them as Markdown, LaTeX and CSV, with plots.

Example:
  debias-jax report --input=runs/replication
"""

import logging
from pathlib import Path

from debias_jax.config.sweep import ReportOptions
from debias_jax.corpus.files import output_file

logger = logging.getLogger(__name__)

SETTINGS = (ReportOptions,)


def run(options: ReportOptions) -> None:
    """Writes `tables.md`, `tables.tex`, `tables.csv` and a `plot-N.png` for each table."""
    from debias_jax.workflows.report import formats, plots, results
    from debias_jax.workflows.sweep.folder import SweepFolder

    sweep = Path(options.input).expanduser()
    tables = results.tables(SweepFolder(sweep))
    folder = Path(options.output_dir or sweep / "report").expanduser()
    writers = {"md": formats.markdown, "tex": formats.latex, "csv": formats.spreadsheet}
    for suffix, writer in writers.items():
        with output_file(str(folder / f"tables.{suffix}")) as stream:
            stream.write(writer(tables))
    for number, table in enumerate(tables, 1):
        if table.columns:
            plots.draw(table, folder / f"plot-{number}.png")
    print(formats.markdown(tables), end="")
    logger.info("The tables and plots are in %s", folder)
