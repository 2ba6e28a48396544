"""Models whose score is a weighted sum of the features. They differ only in their loss and their penalty."""
