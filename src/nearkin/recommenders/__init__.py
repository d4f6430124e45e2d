"""Neighbourhood recommenders and the ratings that they learn from."""
