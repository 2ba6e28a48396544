"""Helpers that the models share."""
