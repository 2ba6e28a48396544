"""PDF output, with ReportLab: the slides of a trace, and the fonts that worksheets also use. Lengths are in points."""
