"""The private names of cuda.pathfinder that other libraries use."""

from cupola.pathfinder import find_nvidia_header_directory

# Its name before it was public.
_find_nvidia_header_directory = find_nvidia_header_directory
