"""Graph neural networks, which classify a graph's nodes, classify entire graphs, or predict missing links."""
