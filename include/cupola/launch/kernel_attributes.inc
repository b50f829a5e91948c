// CUPOLA_KERNEL_ATTRIBUTE(type, name, CU_FUNC_ATTRIBUTE_ suffix, description)
// clang-format off
CUPOLA_KERNEL_ATTRIBUTE(int, max_threads_per_block, MAX_THREADS_PER_BLOCK, "The largest block that it can run with.")
CUPOLA_KERNEL_ATTRIBUTE(int, shared_size_bytes, SHARED_SIZE_BYTES, "Its static shared memory.")
CUPOLA_KERNEL_ATTRIBUTE(int, const_size_bytes, CONST_SIZE_BYTES, "The constant memory that its code declares.")
CUPOLA_KERNEL_ATTRIBUTE(int, local_size_bytes, LOCAL_SIZE_BYTES, "The local memory of each thread.")
CUPOLA_KERNEL_ATTRIBUTE(int, num_regs, NUM_REGS, "The registers of each thread.")
CUPOLA_KERNEL_ATTRIBUTE(int, ptx_version, PTX_VERSION, "The virtual architecture that it was built for, such as 90.")
CUPOLA_KERNEL_ATTRIBUTE(int, binary_version, BINARY_VERSION, "The architecture of its machine code, such as 90.")
CUPOLA_KERNEL_ATTRIBUTE(bool, cache_mode_ca, CACHE_MODE_CA, "Whether it was built to cache global loads in L1.")
CUPOLA_KERNEL_ATTRIBUTE(int, max_dynamic_shared_size_bytes, MAX_DYNAMIC_SHARED_SIZE_BYTES,
                        "The dynamic shared memory that it is allowed so far. A launch that needs more raises it.")
CUPOLA_KERNEL_ATTRIBUTE(int, preferred_shared_memory_carveout, PREFERRED_SHARED_MEMORY_CARVEOUT,
                        "The percentage of L1 that it wants as shared memory, or -1.")
CUPOLA_KERNEL_ATTRIBUTE(bool, cluster_size_must_be_set, CLUSTER_SIZE_MUST_BE_SET, "Whether it runs only in clusters.")
CUPOLA_KERNEL_ATTRIBUTE(int, required_cluster_width, REQUIRED_CLUSTER_WIDTH, "A fixed cluster's blocks along x, or 0.")
CUPOLA_KERNEL_ATTRIBUTE(int, required_cluster_height, REQUIRED_CLUSTER_HEIGHT,
                        "A fixed cluster's blocks along y, or 0.")
CUPOLA_KERNEL_ATTRIBUTE(int, required_cluster_depth, REQUIRED_CLUSTER_DEPTH, "A fixed cluster's blocks along z, or 0.")
CUPOLA_KERNEL_ATTRIBUTE(bool, non_portable_cluster_size_allowed, NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                        "Whether its clusters may be larger than every GPU takes.")
CUPOLA_KERNEL_ATTRIBUTE(int, cluster_scheduling_policy_preference, CLUSTER_SCHEDULING_POLICY_PREFERENCE,
                        "How it wants a cluster's blocks placed: a CUclusterSchedulingPolicy.")
// clang-format on
