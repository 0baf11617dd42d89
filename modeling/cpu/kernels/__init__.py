"""The few operations that PyTorch runs slowly on CPUs, compiled by Numba on first use. A GPU host imports none."""
