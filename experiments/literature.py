"""Times each stage of the job from MEDLINE's XML to a Parquet table of concepts, and the whole.

    python experiments/literature.py DATA MODEL [--abstracts=150]

DATA is as for linking.py, and MODEL tags diseases. The abstracts are those of BC5CDR, NCBI-disease
and BioRED, shuffled, each once, in a citation with the usual authors and headings. MEDIC and
BC5CDR's training mentions give the ids, and do not help the model.

The stages apart, and the whole, each have a new process, so that no cache holds an abstract. Times
are CPU times without loading, so run it on one core: `taskset -c 0 python ...`.
"""

import argparse
import gzip
import logging
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from linking import diseases, listed

from debias_jax import Dictionary, Record, Tagger, read
from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.reading import read_texts
from debias_jax.corpus.writers import write
from debias_jax.lexicon.mentions import Mentions
from debias_jax.linking import Linker
from debias_jax.pipeline.components import Linking, piped

Stage = Callable[[Any], Iterator[Record]]

CORPORA = ("bc5cdr-pubtator", "ncbi-disease-pubtator", "extra/biored")
AUTHOR = (
    '<Author ValidYN="Y"><LastName>Berg</LastName><ForeName>Oona</ForeName><Initials>O</Initials>'
    "<AffiliationInfo><Affiliation>A department of a university.</Affiliation></AffiliationInfo>"
    "</Author>\n"
)
HEADING = (
    '<MeshHeading><DescriptorName UI="D006801" MajorTopicYN="N">Humans</DescriptorName>'
    '<QualifierName UI="Q000235" MajorTopicYN="N">genetics</QualifierName></MeshHeading>\n'
)
CITATION = f"""<PubmedArticle><MedlineCitation><PMID>{{}}</PMID><Article><Journal><JournalIssue>
<PubDate><Year>2011</Year></PubDate></JournalIssue><Title>Gut</Title></Journal>
<ArticleTitle>{{}}</ArticleTitle><Abstract><AbstractText>{{}}</AbstractText></Abstract>
<AuthorList>{AUTHOR * 6}</AuthorList></Article><MeshHeadingList>{HEADING * 12}</MeshHeadingList>
</MedlineCitation></PubmedArticle>
"""


def write_medline(data: Path, path: Path, size: int) -> None:
    """Writes so many distinct abstracts, none of which is in BC5CDR's training split."""
    files = (file for corpus in CORPORA for file in sorted((data / corpus).glob("*.txt.gz")))
    records = {record.id: record for file in files for record in read(file, overlaps="keep")}
    ids = sorted(records.keys() - {r.id for r in diseases(data, CORPORA[0], "train")}, key=str)
    with gzip.open(path, "wt", encoding="utf-8") as stream:
        stream.write("<PubmedArticleSet>\n")
        for id in random.Random(0).sample(ids, size):
            text, cut = records[id].text, records[id].extra["title_length"]
            stream.write(CITATION.format(id, escape(text[:cut]), escape(text[cut + 1 :])))
        stream.write("</PubmedArticleSet>\n")


def stages_of(data: Path, model: str, output: Path) -> dict[str, Stage]:
    """Returns the stages as `predict` chains them, loaded and compiled."""
    logging.getLogger("debias_jax").setLevel(logging.ERROR)
    tagger, none = Tagger.load(model, consistent=True), Dictionary()
    training = Mentions.from_records(diseases(data, CORPORA[0], "train"))
    linker = Linker(listed(data, "medic"), training)

    def writing(records: Iterable[Record]) -> Iterator[Record]:
        with output.open("w") as stream:
            write(records, stream, "parquet")
        return iter(())

    stages: dict[str, Stage] = {
        "Reading": lambda path: read_texts([str(path)], ReadOptions()),
        "Tagging": lambda records: tagger.tag_all(records, revise=False),
        "Consistency": tagger._consistency(),
        "Linking": Linking(lambda: linker, lambda: none),
        "Parquet": writing,
    }
    tagger.warm_up()
    list(piped([Record("Severe renal tubular failure (SRTF) followed.")], [*stages.values()][1:]))
    return stages


def timed(data: Path, model: str, path: Path, apart: bool) -> tuple[dict[str, float], int]:
    """Returns the seconds of each stage or of the whole stream, and the peak megabytes."""
    stages, seconds = stages_of(data, model, path.with_name("out.parquet")), {}
    if not apart:
        chain = [*stages.values()]
        stages = {"Together": lambda path: piped(path, chain)}
    held: Any = path
    for name, stage in stages.items():
        start = time.process_time()
        held = list(stage(held))
        seconds[name] = time.process_time() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--abstracts", type=int, default=150, help="and then ten times as many")
    flags = parser.parse_args()
    logging.getLogger("debias_jax").setLevel(logging.ERROR)
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, pool:
        for size in flags.abstracts, 10 * flags.abstracts:
            write_medline(flags.data, path := Path(folder, "pubmed.xml.gz"), size)
            (apart, _), (whole, megabytes) = (
                pool.submit(timed, flags.data, flags.model, path, one).result()
                for one in (True, False)
            )
            speeds = (f"{name} {size / seconds:,.0f}" for name, seconds in (apart | whole).items())
            rest = sum(apart[name] for name in ("Reading", "Consistency", "Linking"))
            print(
                f"{size:,} abstracts, a second: {', '.join(speeds)}. Beside the model: "
                f"{rest / (rest + apart['Tagging']):.0%}, or with Parquet "
                f"{1 - apart['Tagging'] / sum(apart.values()):.0%}. Peak {megabytes} MB.",
                flush=True,
            )


if __name__ == "__main__":
    main()
