"""CUDA's host platform: find its components, compile and launch kernels, and manage memory."""

__version__ = "0.1.0"
