"""Renderers of a recorded pass (Graphviz pictures, documents, the interactive page), and the facades above them."""
