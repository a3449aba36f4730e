"""Words to subwords, windows and packed rows; and what a model's tags mean."""
