"""The lexer, parser and interpreter of the mathematical expressions that users type."""
