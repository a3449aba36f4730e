"""Tags one line with Hugging Face's pipeline: `python -m speed.cold_peer MODEL LINE`."""

import sys

import transformers

if __name__ == "__main__":
    tag = transformers.pipeline("token-classification", sys.argv[1], aggregation_strategy="first")
    print(tag(sys.argv[2]))
