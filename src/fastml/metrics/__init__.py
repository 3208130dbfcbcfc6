"""Distances between rows, and scores for models."""
