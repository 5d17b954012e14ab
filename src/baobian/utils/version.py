"""The package version, which the build backend also reads."""

__version__ = "0.2.0"
