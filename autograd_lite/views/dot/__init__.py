"""From a `Diagram` to a picture: row wrapping, DOT, the Graphviz layout, and SVG post-processing."""
