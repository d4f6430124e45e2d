"""Regression with inference, and principal components."""
