"""Calls every function of a library through cuda-bindings and through Cupola, and lists where they differ.

Run as `python -m bindings.proof LIBRARY FOLDER`. It knows the C headers, but nothing of Cupola's annotations.
"""
