"""The command line: a thin layer over the library.

A command function's name, parameters and docstring are its command name, flags and `--help` text.
"""
