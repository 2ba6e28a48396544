"""Formulas and numbers as text and LaTeX. Nothing here depends on the computation graph."""
