import knowledge
import small_corpora


def test_a_gain_is_paired_by_seed():
    def run(seed, row, f1):
        figures = dict.fromkeys(knowledge.COLUMNS, 50.0) | {"f1": f1}
        return {"seed": seed, "scores": {gold: {row: figures} for gold in golds}}

    golds = "BC5CDR-disease", "NCBI-disease"
    plain = [run(seed, "Plain", f1) for seed, f1 in enumerate((70, 80, 99))]
    text = knowledge.markdown([*plain, run(0, "Dictionary", 71), run(1, "Dictionary", 83)])
    assert text.count("| Dictionary | 2 | 77.0 ± 6.0 |") == text.count("| +2.0 ± 1.0 |") == 3


def test_the_published_tables_are_those_of_the_stored_scores():
    texts = {knowledge: knowledge.markdown(knowledge.stored_runs())}
    for module, text in (texts | {small_corpora: small_corpora.markdown()}).items():
        assert (module.RESULTS / "tables.md").read_text("utf-8") == text
