"""Ensembles, whose members are fitted independently (bagging, forests) or in sequence (boosting)."""
