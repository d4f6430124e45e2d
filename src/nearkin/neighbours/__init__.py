"""Exact nearest neighbours of dense points, and the models that stand on them."""
