"""All numba code, with the array layouts and constants that it is compiled against."""
