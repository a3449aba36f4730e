"""Tiny random models of each family, which transformers itself writes. Needs PyTorch."""

import json
import string

import tokenizers
import torch
import transformers

LABELS = ["O", "B-PER", "I-PER"]
TEXTS = ["Call Anna Berg in New York", "hi", "turn off the zyxw lamp , Dev", "fly to Oslo"]

_DEBERTA = {"model_type": "deberta-v2", "relative_attention": True}
# Windows, buckets and reaches are far shorter than the texts, so that every edge is crossed.
VARIANTS = {
    "bert": {"model_type": "bert"},
    "roberta": {"model_type": "roberta"},
    "xlm-roberta": {"model_type": "xlm-roberta"},
    "distilbert": {"model_type": "distilbert", "hidden_dim": 24},
    "electra": {"model_type": "electra", "embedding_size": 12},
    # v3's settings, and v2's convolution.
    "deberta": _DEBERTA
    | {
        "position_biased_input": False,
        "pos_att_type": "p2c|c2p",
        "position_buckets": 8,
        "max_relative_positions": 14,
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
        "conv_kernel_size": 3,
        "conv_act": "gelu",
    },
    "deberta-unshared": _DEBERTA
    | {"pos_att_type": ["p2c"], "max_relative_positions": 5, "type_vocab_size": 2},
    "deberta-absolute": {"model_type": "deberta-v2", "conv_kernel_size": 5},
    "modernbert": {
        "model_type": "modernbert",
        "local_attention": 6,
        "global_rope_theta": 900.0,
        "local_rope_theta": 20.0,
    },
    "modernbert-biased": {
        "model_type": "modernbert",
        "local_attention": 4,
        "layer_types": ["sliding_attention", "full_attention"],
        **dict.fromkeys(("attention_bias", "mlp_bias", "norm_bias", "classifier_bias"), True),
    },
}


def tokenizer_of(kind):
    """Returns a tokenizer built as the published ones of that model type are."""
    letters = [*string.ascii_letters, *",."]
    # The pipeline would cut a word whose first subword is only a space.
    pieces = ["▁", "▁Anna", "▁the", "▁to", *letters, *(f"▁{letter}" for letter in letters)]
    angled = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    square = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    if kind == "xlm-roberta":
        return transformers.XLMRobertaTokenizer(vocab=[(p, -1.0) for p in angled + pieces])
    if kind == "deberta-v2":
        return transformers.DebertaV2Tokenizer(vocab=[(p, -1.0) for p in square + pieces])
    if kind not in ("roberta", "modernbert"):
        pieces = [*square, "Anna", *letters, *(f"##{letter}" for letter in letters)]
        vocabulary = {piece: index for index, piece in enumerate(pieces)}
        return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False)
    learner, special = tokenizers.ByteLevelBPETokenizer(), angled if kind == "roberta" else []
    starts = [f" {word[:3]}" for text in TEXTS for word in text.split()]
    learner.train_from_iterator(starts, 400, 1, show_progress=False, special_tokens=special)
    if kind == "roberta":
        learnt = json.loads(learner.to_str())["model"]
        merges = list(map(tuple, learnt["merges"]))
        return transformers.RobertaTokenizer(vocab=learnt["vocab"], merges=merges)
    learner.add_special_tokens(square)
    ends = [(token, learner.token_to_id(token)) for token in ("[CLS]", "[SEP]")]
    learner.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=ends
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(learner.to_str()),
        **{f"{token[1:-1].lower()}_token": token for token in square},
    )


def write(variant, folder, kind="AutoModelForTokenClassification", **saving):
    """Saves a model with its tokenizer, and returns the model."""
    tokenizer = tokenizer_of(VARIANTS[variant]["model_type"])
    config = transformers.AutoConfig.for_model(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=66,
        pad_token_id=tokenizer.pad_token_id,
        id2label=dict(enumerate(LABELS)),
        **VARIANTS[variant],
    )
    model = getattr(transformers, kind).from_config(config).eval()
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        is_scale = weight.ndim == 1 and name.endswith("weight")
        torch.nn.init.normal_(weight, is_scale, 0.1 if weight.ndim == 1 else 0.3)
    model.save_pretrained(folder, **saving)
    tokenizer.save_pretrained(folder)
    return model


def their_logits(folder, texts=TEXTS, *, exported=False, dtype="float32"):
    """Returns each word's logits, by transformers' own tokenizer and model."""
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder, dtype=dtype)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    splitter = tokenizer.backend_tokenizer.pre_tokenizer
    if hasattr(splitter, "add_prefix_space") and not exported:
        # ModernBERT's tokenizer ignores the argument of this name. An export must need neither.
        splitter.add_prefix_space = True
    rows = []
    for words in map(str.split, texts):
        encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        firsts = [encoded.word_ids().index(word) for word in range(len(words))]
        with torch.no_grad():
            rows.append(model(encoded["input_ids"]).logits[0, firsts])
    return torch.cat(rows).numpy()
