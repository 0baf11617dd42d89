"""How a process that computes on the CPU should allocate."""

# By default glibc returns each large tensor to the kernel, and the next step faults its pages back in.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32), "MALLOC_ARENA_MAX": "1"}
