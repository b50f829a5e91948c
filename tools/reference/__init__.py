"""Builds the API reference from the C++ headers and from the Python package."""
