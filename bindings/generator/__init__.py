"""Turns NVIDIA's headers and our annotations into cupola.bindings. See docs/bindings-generator.md."""
