"""The views, which turn a recorded pass into a `Diagram`, and the labels that they share. Start at registry.py."""
