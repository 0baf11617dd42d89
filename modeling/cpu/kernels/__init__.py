"""The few operations that PyTorch runs slowly on CPUs, compiled by Numba on first use."""

LANES = 16  # A kernel reads this many floats as one vector. Importing this does not import Numba.
