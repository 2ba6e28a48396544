"""The step-through page: one HTML file that works offline.

Python writes every number and formula into the file. The scripts in static/ only select what is visible.
"""
