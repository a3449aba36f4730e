"""Which vocabulary a type links into, and what a link says of its concept."""

import dataclasses
import json

import pytest

from debias_jax import Dictionary, read
from debias_jax.corpus.mention_table import link_fields
from debias_jax.evaluation.scores import same_concept
from debias_jax.linking import Linker
from debias_jax.pipeline.components import Linkers
from tests.linking.test_linker import DISEASES, ids, listed, marked, trained

ONTOLOGY = [("gout", "Disease", ["DOID:13189"]), ("asthma", "Disease", ["DOID:2841"])]


def test_a_type_gets_only_its_dictionarys_ids_and_another_type_keeps_trainings(caplog):
    training = trained("[gout](Disease:D006073) [mumps](Disease:D009107) [urate](Chemical:D014527)")
    found = ids(Linker(ONTOLOGY, training), "[gout] [mumps] [urate](Chemical)")
    assert found == ["DOID:13189", "", "D014527"]
    assert "lacks most of the ids that training had for Disease," in caplog.text


def test_trainings_names_count_for_listed_concepts_and_get_the_lists_spelling_of_the_id():
    names = [("Gout", "Disease", ["MESH:D1"]), ("Asthma", "Disease", ["MESH:D2", "OMIM:6"])]
    training = trained("[podagra](Disease:D1) [wheeze](Disease:OMIM:6) [gouty toe](Disease:D3)")
    found = ids(Linker(names, training), "[podagra] [wheeze] [gouty toe]")
    assert found == ["MESH:D1", "MESH:D2", ""]


def test_a_list_with_nearly_all_of_trainings_ids_gains_those_of_its_own_scheme():
    names = [(f"name {n}", "Disease", [f"MESH:D{n}"]) for n in range(50)]
    known = " ".join(f"[name {n}](Disease:D{n})" for n in range(50))
    linker = Linker(names, trained(f"{known} [mumps](Disease:D99) [polio](Disease:OMIM:7)"))
    assert ids(linker, "[mumps] [polio]") == ["MESH:D99", ""]


def test_equal_numbers_of_two_vocabularies_are_not_one_concept():
    names = [("BRCA1", "Gene", ["HGNC:1100"]), ("ABCD", "Gene", ["HGNC:672"])]
    linker = Linker(names, trained("[BRCA1](Gene:672) [CHML](Gene:1100)"))
    assert ids(linker, "[BRCA1](Gene) [CHML](Gene)") == ["HGNC:1100", ""]


def test_only_a_composite_mention_has_several_ids(tmp_path):
    names = [(name, "Disease", ["D001249", "600807"]) for name in ("Asthma", "wheeze")]
    record = Linker(names + listed()).link(marked("[wheezes] [wheeze and cleft lip]"))
    single, composite = record.entities
    assert (single.concepts, composite.concepts) == (("D001249",), ("D001249", "D8"))
    assert single.to_json()["candidates"][0]["alternative_ids"] == ["600807"]
    assert list(map(link_fields, record.entities)) == [("Asthma", 1), ("Asthma|Cleft Lip", 1)]

    (tmp_path / "linked.jsonl").write_text(json.dumps(record.to_json()))
    for entity in single, next(iter(read(tmp_path / "linked.jsonl"))).entities[0]:
        assert same_concept(
            entity, dataclasses.replace(single, concepts=("OMIM:600807",), candidates=())
        )
        assert not same_concept(entity, marked("[x](Disease:D8)").entities[0])


def test_a_stored_index_links_as_the_names_do(tmp_path, monkeypatch):
    monkeypatch.setattr("debias_jax.lexicon.dictionary.INDEXED_NAMES", 1)
    dictionary = Dictionary()
    dictionary.add("no id", "Disease")
    for id, (name, *aliases) in DISEASES.items():
        dictionary.add(name, "Disease", aliases=aliases, id=f"{id}|X{id}")
    dictionary.save(tmp_path / "names.jsonl")
    stored = Dictionary.load(tmp_path / "names.jsonl")
    assert stored._columns()[1] is not None
    record = marked("[skin tumours] [type 2 Sjogren syndrome] [糖尿病] [cleft lip/palate] [no id]")
    flat, plain = (Linkers(None).of(one, ["Disease"]).link(record) for one in (stored, dictionary))
    assert ["|".join(e.concepts) for e in flat.entities] == ["D4", "D10", "D11", "D8|D9", ""]
    for ours, theirs in zip(flat.entities, plain.entities, strict=True):
        assert link_fields(ours) == pytest.approx(link_fields(theirs))
