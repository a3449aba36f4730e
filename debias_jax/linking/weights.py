"""The coefficients of the two softmaxes that rank concepts, one for each feature.

`experiments/reranker.py` fits them on training splits alone, and writes them here.
"""

# Among the concepts that have a name with the mention's words.
EQUAL = {
    "same_endings": 2.20,  # "dystonic" and "dystonia" have the same words, with other endings.
    "spelling": 1.09,  # How alike the two texts are, from 0 to 1.
    "preferred_spelling": 2.02,  # The same for the concept's preferred name.
    "name_in_training": 0.97,  # The log of how often training gave this name this concept.
    "concept_in_training": 0.15,  # The same for any name.
    "concept_in_document": 0.54,  # Another mention there is sure to be this concept.
}

# Among the names near a mention that has no equal, and "none of them", whose logit is 0. Shares are
# of words, weighed by their rarity. A word counts as far as its form or a synonym is there.
NEAR = {
    # What speaks for one name.
    "overlap": 5.84,  # The share of the mention in the name, times that of the name in the mention.
    "synonyms": 2.17,  # The share of the name that is the mention's words or their synonyms.
    "preferred_overlap": 1.20,  # The share of the concept's preferred name in the mention.
    "spelling": 2.06,
    "name_length": 0.80,  # The log of its number of words.
    "lacks_mark": -4.16,  # The mention's numbers and single letters that the name lacks.
    "lacks_head": 0.87,  # It lacks the mention's head, such as "injury", which is often vague.
    "covered": 1.18,  # Each word of the mention is in some name of the concept.
    "trained_word": 1.94,  # The largest share of a word's training names that have this concept.
    "surplus": -1.54,  # The weight of its words that no mention in the document has.
    "concept_in_document": 0.77,
    # What suggests that the list has the mention's concept at all.
    "best_overlap": -3.26,  # The best name's, so `overlap` counts partly by comparison.
    "listed_word": 2.13,  # The largest share of a word's names that one concept has.
    "narrower": -0.61,  # The log of how many names have all the mention's words, and more.
    "mention_length": -0.90,
    "ordinary": 0.88,  # The share of common English words, as in a paraphrase.
    "repeats": -0.50,  # The log of its count in the document, which seldom repeats a paraphrase.
    "list_size": 0.09,  # The log of the number of concepts, up to 10,000.
    "has_training": -1.13,  # There are training mentions, so `trained_word` could have spoken.
    "offset": -6.62,
}
