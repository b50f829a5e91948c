"""Turns NVIDIA's headers and our annotations into the tables and stubs of cupola.bindings. See docs/bindings.md."""
