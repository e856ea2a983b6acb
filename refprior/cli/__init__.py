"""The command line: configs, expressions, tables of numbers and commands."""
