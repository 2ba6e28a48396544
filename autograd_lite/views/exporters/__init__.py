"""A step sequence as a document, one format a file."""
