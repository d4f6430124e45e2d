"""From a raw table to parts that models can learn from."""
