"""Tags MEDLINE's files on Spark, a file a task, and writes one folder of Parquet.

    pip install pyspark
    python examples/medline_on_spark.py pubmed concepts --model=runs/diseases --link

The flags after the two folders are those of `debias-jax predict`. It runs on two workers of this
machine, which listen only on its loopback address. For a cluster, add `--master=URL`: each machine
then needs debias-jax, and the folders and the model under the same absolute paths.

Run it again after a failure. Finished files are passed over, and a stopped one resumes.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

_COMMONEST = """
    SELECT concepts, first(concept_name) AS name, count(DISTINCT document) AS articles
    FROM {mentions} WHERE concepts IS NOT NULL
    GROUP BY concepts ORDER BY articles DESC, concepts LIMIT 20
"""


def tag_file(file: Path, folder: Path, flags: list[str]) -> None:
    """Writes one file's table, which appears only when it is whole."""
    output = folder / f"{file.name.removesuffix('.gz').removesuffix('.xml')}.parquet"
    if not output.exists():
        # In a process of its own, since JAX cannot run in one that Spark has forked.
        predict = [sys.executable, "-m", "debias_jax", "predict"]
        subprocess.run([*predict, f"--input={file}", f"--output={output}", *flags], check=True)


def main() -> None:
    """Tags every file, then prints the concepts that the most articles mention."""
    from pyspark.sql import SparkSession

    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("input", type=Path, help="The folder of pubmed*.xml.gz files.")
    parser.add_argument("output", type=Path, help="The folder for a Parquet file for each.")
    parser.add_argument("--master", default="local[2]", help="Where Spark runs the tasks.")
    given, flags = parser.parse_known_args()
    source, folder = given.input.resolve(), given.output.resolve()
    files = sorted([*source.glob("*.xml.gz"), *source.glob("*.xml")])
    if not files:
        parser.error(f"{given.input} holds no .xml.gz or .xml file.")

    session = SparkSession.builder.master(given.master).appName("debias-jax")
    if given.master.startswith("local"):
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
        session = session.config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", False)
    with session.getOrCreate() as spark:
        tasks = spark.sparkContext.parallelize(files, len(files))
        tasks.foreach(lambda file: tag_file(file, folder, flags))
        spark.sql(_COMMONEST, mentions=spark.read.parquet(str(folder))).show(truncate=False)


if __name__ == "__main__":
    main()
