"""Fast paths for CPUs. Every private torch call and all of Numba are here, each with a plain twin in the tests."""
