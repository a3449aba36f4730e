"""Words to subwords, windows and packed rows; and tag scores back to spans."""
