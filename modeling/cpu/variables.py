"""Environment variables for a process that computes on the CPU. Its libraries read them as it starts."""

KEEP_FREED_MEMORY = {
    # By default glibc returns each large tensor to the kernel, and the next step faults its pages back in.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# Packed batches never repeat a shape, and a thousand stale kernels of oneDNN's would fragment the heap.
FORGET_KERNELS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32", "LRU_CACHE_CAPACITY": "32"}
# OpenMP's threads would spin for milliseconds, and on a busy machine each would starve the one that it waits for.
SPIN_BRIEFLY = {"GOMP_SPINCOUNT": "10000"}
