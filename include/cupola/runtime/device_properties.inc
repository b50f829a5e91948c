// CUPOLA_PROPERTY(type, name, CU_DEVICE_ATTRIBUTE_ suffix, description)
// clang-format off
CUPOLA_PROPERTY(int, max_threads_per_block, MAX_THREADS_PER_BLOCK,
                "The most threads in a block. A kernel's registers may allow fewer.")
CUPOLA_PROPERTY(int, max_block_dim_x, MAX_BLOCK_DIM_X, "The most threads along a block's x.")
CUPOLA_PROPERTY(int, max_block_dim_y, MAX_BLOCK_DIM_Y, "The most threads along a block's y.")
CUPOLA_PROPERTY(int, max_block_dim_z, MAX_BLOCK_DIM_Z, "The most threads along a block's z.")
CUPOLA_PROPERTY(int, max_grid_dim_x, MAX_GRID_DIM_X, "The most blocks along a grid's x.")
CUPOLA_PROPERTY(int, max_grid_dim_y, MAX_GRID_DIM_Y, "The most blocks along a grid's y.")
CUPOLA_PROPERTY(int, max_grid_dim_z, MAX_GRID_DIM_Z, "The most blocks along a grid's z.")
CUPOLA_PROPERTY(int, max_shared_memory_per_block, MAX_SHARED_MEMORY_PER_BLOCK,
                "The bytes of shared memory that a block gets without opting in to more.")
CUPOLA_PROPERTY(int, total_constant_memory, TOTAL_CONSTANT_MEMORY, "The bytes available to `__constant__` variables.")
CUPOLA_PROPERTY(int, warp_size, WARP_SIZE, "How many threads run in step.")
CUPOLA_PROPERTY(int, max_pitch, MAX_PITCH, "The longest distance between rows in a 2D copy, in bytes.")
CUPOLA_PROPERTY(int, maximum_texture1d_width, MAXIMUM_TEXTURE1D_WIDTH, "How many texels wide a 1D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture1d_linear_width, MAXIMUM_TEXTURE1D_LINEAR_WIDTH,
                "How many texels wide a 1D texture over a buffer can be.")
CUPOLA_PROPERTY(int, maximum_texture1d_mipmapped_width, MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH,
                "How many texels wide a mipmapped 1D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_width, MAXIMUM_TEXTURE2D_WIDTH, "How many texels wide a 2D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_height, MAXIMUM_TEXTURE2D_HEIGHT, "How many texels high a 2D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_linear_width, MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
                "How many texels wide a 2D texture over a buffer can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_linear_height, MAXIMUM_TEXTURE2D_LINEAR_HEIGHT,
                "How many texels high a 2D texture over a buffer can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_linear_pitch, MAXIMUM_TEXTURE2D_LINEAR_PITCH,
                "How many bytes apart the rows of a 2D texture over a buffer can lie.")
CUPOLA_PROPERTY(int, maximum_texture2d_mipmapped_width, MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH,
                "How many texels wide a mipmapped 2D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_mipmapped_height, MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT,
                "How many texels high a mipmapped 2D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture3d_width, MAXIMUM_TEXTURE3D_WIDTH, "How many texels wide a 3D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture3d_height, MAXIMUM_TEXTURE3D_HEIGHT, "How many texels high a 3D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture3d_depth, MAXIMUM_TEXTURE3D_DEPTH, "How many texels deep a 3D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture3d_width_alternate, MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE,
                "How many texels wide a 3D texture of the second shape allowed can be.")
CUPOLA_PROPERTY(int, maximum_texture3d_height_alternate, MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE,
                "How many texels high a 3D texture of the second shape allowed can be.")
CUPOLA_PROPERTY(int, maximum_texture3d_depth_alternate, MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE,
                "How many texels deep a 3D texture of the second shape allowed can be.")
CUPOLA_PROPERTY(int, maximum_texturecubemap_width, MAXIMUM_TEXTURECUBEMAP_WIDTH,
                "How many texels wide a cubemap texture can be.")
CUPOLA_PROPERTY(int, maximum_texture1d_layered_width, MAXIMUM_TEXTURE1D_LAYERED_WIDTH,
                "How many texels wide a layered 1D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture1d_layered_layers, MAXIMUM_TEXTURE1D_LAYERED_LAYERS,
                "How many layers a layered 1D texture can have.")
CUPOLA_PROPERTY(int, maximum_texture2d_layered_width, MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
                "How many texels wide a layered 2D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_layered_height, MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
                "How many texels high a layered 2D texture can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_layered_layers, MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
                "How many layers a layered 2D texture can have.")
CUPOLA_PROPERTY(int, maximum_texturecubemap_layered_width, MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH,
                "How many texels wide a layered cubemap texture can be.")
CUPOLA_PROPERTY(int, maximum_texturecubemap_layered_layers, MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS,
                "How many layers a layered cubemap texture can have.")
CUPOLA_PROPERTY(int, maximum_surface1d_width, MAXIMUM_SURFACE1D_WIDTH, "How many texels wide a 1D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface2d_width, MAXIMUM_SURFACE2D_WIDTH, "How many texels wide a 2D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface2d_height, MAXIMUM_SURFACE2D_HEIGHT, "How many texels high a 2D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface3d_width, MAXIMUM_SURFACE3D_WIDTH, "How many texels wide a 3D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface3d_height, MAXIMUM_SURFACE3D_HEIGHT, "How many texels high a 3D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface3d_depth, MAXIMUM_SURFACE3D_DEPTH, "How many texels deep a 3D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface1d_layered_width, MAXIMUM_SURFACE1D_LAYERED_WIDTH,
                "How many texels wide a layered 1D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface1d_layered_layers, MAXIMUM_SURFACE1D_LAYERED_LAYERS,
                "How many layers a layered 1D surface can have.")
CUPOLA_PROPERTY(int, maximum_surface2d_layered_width, MAXIMUM_SURFACE2D_LAYERED_WIDTH,
                "How many texels wide a layered 2D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface2d_layered_height, MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
                "How many texels high a layered 2D surface can be.")
CUPOLA_PROPERTY(int, maximum_surface2d_layered_layers, MAXIMUM_SURFACE2D_LAYERED_LAYERS,
                "How many layers a layered 2D surface can have.")
CUPOLA_PROPERTY(int, maximum_surfacecubemap_width, MAXIMUM_SURFACECUBEMAP_WIDTH,
                "How many texels wide a cubemap surface can be.")
CUPOLA_PROPERTY(int, maximum_surfacecubemap_layered_width, MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH,
                "How many texels wide a layered cubemap surface can be.")
CUPOLA_PROPERTY(int, maximum_surfacecubemap_layered_layers, MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS,
                "How many layers a layered cubemap surface can have.")
CUPOLA_PROPERTY(int, max_registers_per_block, MAX_REGISTERS_PER_BLOCK,
                "The 32-bit registers that a block's threads may use together.")
CUPOLA_PROPERTY(int, clock_rate, CLOCK_RATE, "The nominal speed of the multiprocessors, in kHz.")
CUPOLA_PROPERTY(int, texture_alignment, TEXTURE_ALIGNMENT,
                "The multiple of bytes at which a buffer must start to serve as a texture.")
CUPOLA_PROPERTY(int, texture_pitch_alignment, TEXTURE_PITCH_ALIGNMENT,
                "The multiple of bytes that a pitched texture's rows must lie apart.")
CUPOLA_PROPERTY(bool, gpu_overlap, GPU_OVERLAP,
                "Whether a copy can run beside a kernel. `async_engine_count` says more.")
CUPOLA_PROPERTY(int, multiprocessor_count, MULTIPROCESSOR_COUNT, "How many SMs it has.")
CUPOLA_PROPERTY(bool, kernel_exec_timeout, KERNEL_EXEC_TIMEOUT,
                "Whether a watchdog stops long kernels, as on a GPU that drives a display.")
CUPOLA_PROPERTY(bool, integrated, INTEGRATED, "Whether it shares the host's memory, as on Jetson.")
CUPOLA_PROPERTY(bool, can_map_host_memory, CAN_MAP_HOST_MEMORY,
                "Whether kernels can read and write pinned host memory in place.")
CUPOLA_PROPERTY(int, compute_mode, COMPUTE_MODE, "Who may use it: 0 anyone, 2 nobody, 3 one process at a time.")
CUPOLA_PROPERTY(bool, concurrent_kernels, CONCURRENT_KERNELS, "Whether kernels of one context can run side by side.")
CUPOLA_PROPERTY(bool, ecc_enabled, ECC_ENABLED, "Whether its memory corrects errors.")
CUPOLA_PROPERTY(int, pci_bus_id, PCI_BUS_ID, "The bus in its PCI address.")
CUPOLA_PROPERTY(int, pci_device_id, PCI_DEVICE_ID,
                "The slot in its PCI address. `gpu_pci_device_id` names the product.")
CUPOLA_PROPERTY(int, pci_domain_id, PCI_DOMAIN_ID, "The domain in its PCI address.")
CUPOLA_PROPERTY(bool, tcc_driver, TCC_DRIVER, "Always false on Linux: it concerns a Windows driver.")
CUPOLA_PROPERTY(int, memory_clock_rate, MEMORY_CLOCK_RATE, "The top speed of its memory, in kHz.")
CUPOLA_PROPERTY(int, global_memory_bus_width, GLOBAL_MEMORY_BUS_WIDTH, "How many bits its memory moves at once.")
CUPOLA_PROPERTY(int, l2_cache_size, L2_CACHE_SIZE, "The cache that all SMs share, in bytes.")
CUPOLA_PROPERTY(int, max_threads_per_multiprocessor, MAX_THREADS_PER_MULTIPROCESSOR,
                "How many threads one SM can hold at once.")
CUPOLA_PROPERTY(bool, unified_addressing, UNIFIED_ADDRESSING,
                "Whether an address alone tells its memory from the host's.")
CUPOLA_PROPERTY(int, compute_capability_major, COMPUTE_CAPABILITY_MAJOR, "The 9 of compute capability 9.0.")
CUPOLA_PROPERTY(int, compute_capability_minor, COMPUTE_CAPABILITY_MINOR, "The 0 of compute capability 9.0.")
CUPOLA_PROPERTY(bool, global_l1_cache_supported, GLOBAL_L1_CACHE_SUPPORTED,
                "Whether loads from global memory can stay in L1.")
CUPOLA_PROPERTY(bool, local_l1_cache_supported, LOCAL_L1_CACHE_SUPPORTED,
                "Whether a thread's local memory can stay in L1.")
CUPOLA_PROPERTY(int, max_shared_memory_per_multiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                "The bytes of shared memory that one SM divides among its blocks.")
CUPOLA_PROPERTY(int, max_registers_per_multiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR,
                "The 32-bit registers that one SM divides among its blocks.")
CUPOLA_PROPERTY(bool, managed_memory, MANAGED_MEMORY, "Whether it can use managed memory at all.")
CUPOLA_PROPERTY(bool, multi_gpu_board, MULTI_GPU_BOARD, "Whether its card carries other GPUs too.")
CUPOLA_PROPERTY(int, multi_gpu_board_group_id, MULTI_GPU_BOARD_GROUP_ID, "A number that the GPUs of one card share.")
CUPOLA_PROPERTY(bool, host_native_atomic_supported, HOST_NATIVE_ATOMIC_SUPPORTED,
                "Whether its atomics on host memory are atomic for the CPU too.")
CUPOLA_PROPERTY(int, single_to_double_precision_perf_ratio, SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
                "How many times faster it computes with float than with double.")
CUPOLA_PROPERTY(bool, pageable_memory_access, PAGEABLE_MEMORY_ACCESS,
                "Whether kernels can use ordinary host memory, as from malloc.")
CUPOLA_PROPERTY(bool, concurrent_managed_access, CONCURRENT_MANAGED_ACCESS,
                "Whether the host may touch managed memory while a kernel runs.")
CUPOLA_PROPERTY(bool, compute_preemption_supported, COMPUTE_PREEMPTION_SUPPORTED,
                "Whether a running kernel can be paused for another process.")
CUPOLA_PROPERTY(bool, can_use_host_pointer_for_registered_mem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
                "Whether registered host memory has the same address in kernels.")
CUPOLA_PROPERTY(bool, cooperative_launch, COOPERATIVE_LAUNCH, "Whether a launch may set `is_cooperative`.")
CUPOLA_PROPERTY(int, max_shared_memory_per_block_optin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                "The most bytes of shared memory for a block. Cupola's launches opt in as needed.")
CUPOLA_PROPERTY(bool, pageable_memory_access_uses_host_page_tables, PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
                "Whether it reaches ordinary host memory through the CPU's own tables.")
CUPOLA_PROPERTY(bool, direct_managed_mem_access_from_host, DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
                "Whether the CPU reaches managed pages on the GPU without moving them.")
CUPOLA_PROPERTY(bool, virtual_memory_management_supported, VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                "Whether a VirtualMemoryResource works on it.")
CUPOLA_PROPERTY(bool, handle_type_posix_file_descriptor_supported, HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                "Whether its virtual memory can be shared through a file descriptor.")
CUPOLA_PROPERTY(bool, handle_type_win32_handle_supported, HANDLE_TYPE_WIN32_HANDLE_SUPPORTED,
                "Always false on Linux: it concerns sharing through Windows' NT handles.")
CUPOLA_PROPERTY(bool, handle_type_win32_kmt_handle_supported, HANDLE_TYPE_WIN32_KMT_HANDLE_SUPPORTED,
                "Always false on Linux: it concerns sharing through Windows' KMT handles.")
CUPOLA_PROPERTY(int, max_blocks_per_multiprocessor, MAX_BLOCKS_PER_MULTIPROCESSOR,
                "How many blocks one SM can hold at once, however small they are.")
CUPOLA_PROPERTY(bool, generic_compression_supported, GENERIC_COMPRESSION_SUPPORTED,
                "Whether virtual memory can be made compressible, to save bandwidth.")
CUPOLA_PROPERTY(int, max_persisting_l2_cache_size, MAX_PERSISTING_L2_CACHE_SIZE,
                "The most bytes of L2 that can be set aside for data meant to stay there.")
CUPOLA_PROPERTY(int, max_access_policy_window_size, MAX_ACCESS_POLICY_WINDOW_SIZE,
                "The most bytes that one such caching policy can cover.")
CUPOLA_PROPERTY(bool, gpu_direct_rdma_with_cuda_vmm_supported, GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
                "Whether other devices can reach its virtual memory directly.")
CUPOLA_PROPERTY(int, reserved_shared_memory_per_block, RESERVED_SHARED_MEMORY_PER_BLOCK,
                "The bytes of shared memory that the driver takes for itself in each block.")
CUPOLA_PROPERTY(bool, sparse_cuda_array_supported, SPARSE_CUDA_ARRAY_SUPPORTED,
                "Whether a texture's array can be backed by memory only in part.")
CUPOLA_PROPERTY(bool, read_only_host_register_supported, READ_ONLY_HOST_REGISTER_SUPPORTED,
                "Whether host memory that is mapped read-only can be registered.")
CUPOLA_PROPERTY(bool, memory_pools_supported, MEMORY_POOLS_SUPPORTED,
                "Whether it allocates in stream order. If not, Cupola uses the plain allocator.")
CUPOLA_PROPERTY(bool, gpu_direct_rdma_supported, GPU_DIRECT_RDMA_SUPPORTED,
                "Whether other devices, such as network cards, can reach its memory directly.")
CUPOLA_PROPERTY(int, gpu_direct_rdma_flush_writes_options, GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS,
                "Bits for who can flush such devices' writes: 1 the host, 2 a stream.")
CUPOLA_PROPERTY(int, gpu_direct_rdma_writes_ordering, GPU_DIRECT_RDMA_WRITES_ORDERING,
                "Who sees such writes in order unflushed: 0 nobody, 100 this GPU, 200 all GPUs.")
CUPOLA_PROPERTY(int, mempool_supported_handle_types, MEMPOOL_SUPPORTED_HANDLE_TYPES,
                "Bits for how its pools can be shared: 1 a file descriptor, 8 a fabric handle.")
CUPOLA_PROPERTY(bool, deferred_mapping_cuda_array_supported, DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
                "Whether a texture's array can be made first and given memory later.")
CUPOLA_PROPERTY(int, numa_config, NUMA_CONFIG, "1 if its memory is a NUMA node of the host, else 0.")
CUPOLA_PROPERTY(int, numa_id, NUMA_ID, "That node's number, or -1. `host_numa_id` is the nearest of the host's own.")
CUPOLA_PROPERTY(bool, multicast_supported, MULTICAST_SUPPORTED,
                "Whether one write can reach several GPUs through an NVSwitch.")
CUPOLA_PROPERTY(int, surface_alignment, SURFACE_ALIGNMENT, "The multiple of bytes at which a surface must start.")
CUPOLA_PROPERTY(int, async_engine_count, ASYNC_ENGINE_COUNT,
                "How many copies can run beside kernels. With 2, both directions can at once.")
CUPOLA_PROPERTY(bool, can_tex2d_gather, CAN_TEX2D_GATHER, "Whether kernels can call `tex2Dgather`.")
CUPOLA_PROPERTY(int, maximum_texture2d_gather_width, MAXIMUM_TEXTURE2D_GATHER_WIDTH,
                "How many texels wide a 2D texture that `tex2Dgather` reads can be.")
CUPOLA_PROPERTY(int, maximum_texture2d_gather_height, MAXIMUM_TEXTURE2D_GATHER_HEIGHT,
                "How many texels high a 2D texture that `tex2Dgather` reads can be.")
CUPOLA_PROPERTY(bool, stream_priorities_supported, STREAM_PRIORITIES_SUPPORTED,
                "Whether a stream's priority has any effect.")
CUPOLA_PROPERTY(bool, can_flush_remote_writes, CAN_FLUSH_REMOTE_WRITES,
                "Whether a stream's wait for a value can also flush other devices' writes.")
CUPOLA_PROPERTY(bool, host_register_supported, HOST_REGISTER_SUPPORTED, "Whether existing host memory can be pinned.")
CUPOLA_PROPERTY(bool, timeline_semaphore_interop_supported, TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
                "Whether streams can wait for and signal Vulkan's timeline semaphores.")
CUPOLA_PROPERTY(bool, cluster_launch, CLUSTER_LAUNCH, "Whether a launch may set `cluster`.")
CUPOLA_PROPERTY(bool, can_use_64_bit_stream_mem_ops, CAN_USE_64_BIT_STREAM_MEM_OPS,
                "Whether a stream can write, and wait for, 64-bit values in memory.")
CUPOLA_PROPERTY(bool, can_use_stream_wait_value_nor, CAN_USE_STREAM_WAIT_VALUE_NOR,
                "Whether a stream can wait for a value with the NOR comparison.")
CUPOLA_PROPERTY(bool, dma_buf_supported, DMA_BUF_SUPPORTED, "Whether its memory can be exported as a Linux dma-buf.")
CUPOLA_PROPERTY(bool, ipc_event_supported, IPC_EVENT_SUPPORTED, "Whether events can be shared with other processes.")
CUPOLA_PROPERTY(int, mem_sync_domain_count, MEM_SYNC_DOMAIN_COUNT,
                "Into how many groups kernels can be put whose fences do not wait for each other.")
CUPOLA_PROPERTY(bool, tensor_map_access_supported, TENSOR_MAP_ACCESS_SUPPORTED,
                "Whether kernels can copy through a TensorMapDescriptor.")
CUPOLA_PROPERTY(bool, handle_type_fabric_supported, HANDLE_TYPE_FABRIC_SUPPORTED,
                "Whether its memory can be shared with other machines over NVLink.")
CUPOLA_PROPERTY(bool, unified_function_pointers, UNIFIED_FUNCTION_POINTERS,
                "Whether a device function has the same address in every context.")
CUPOLA_PROPERTY(bool, mps_enabled, MPS_ENABLED, "Whether its contexts go through the Multi-Process Service.")
CUPOLA_PROPERTY(int, host_numa_id, HOST_NUMA_ID, "The host's NUMA node that is nearest to it, or -1.")
CUPOLA_PROPERTY(bool, d3d12_cig_supported, D3D12_CIG_SUPPORTED,
                "Always false on Linux: it concerns running inside a Direct3D 12 queue.")
CUPOLA_PROPERTY(int, mem_decompress_algorithm_mask, MEM_DECOMPRESS_ALGORITHM_MASK,
                "Bits for the formats that its hardware decompresses; 0 if it has no such engine.")
CUPOLA_PROPERTY(int, mem_decompress_maximum_length, MEM_DECOMPRESS_MAXIMUM_LENGTH,
                "The most bytes that the engine takes in one job.")
CUPOLA_PROPERTY(bool, vulkan_cig_supported, VULKAN_CIG_SUPPORTED, "Whether a context can run inside a Vulkan queue.")
CUPOLA_PROPERTY(int, gpu_pci_device_id, GPU_PCI_DEVICE_ID,
                "The product's PCI number in the upper 16 bits, and its vendor's in the lower.")
CUPOLA_PROPERTY(int, gpu_pci_subsystem_id, GPU_PCI_SUBSYSTEM_ID,
                "The board's PCI number in the upper 16 bits, and its maker's in the lower.")
CUPOLA_PROPERTY(bool, host_numa_virtual_memory_management_supported, HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                "Whether a VirtualMemoryResource can use a chosen node of the host.")
CUPOLA_PROPERTY(bool, host_numa_memory_pools_supported, HOST_NUMA_MEMORY_POOLS_SUPPORTED,
                "Whether a PinnedMemoryResource can be on a chosen node of the host.")
CUPOLA_PROPERTY(bool, host_numa_multinode_ipc_supported, HOST_NUMA_MULTINODE_IPC_SUPPORTED,
                "Whether the host's memory can be shared with other machines over NVLink.")
CUPOLA_PROPERTY(bool, host_memory_pools_supported, HOST_MEMORY_POOLS_SUPPORTED,
                "Whether a PinnedMemoryResource works without naming a node.")
CUPOLA_PROPERTY(bool, host_virtual_memory_management_supported, HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                "Whether a VirtualMemoryResource can use the host without naming a node.")
CUPOLA_PROPERTY(bool, host_alloc_dma_buf_supported, HOST_ALLOC_DMA_BUF_SUPPORTED,
                "Whether pinned host memory can be exported as a Linux dma-buf.")
CUPOLA_PROPERTY(bool, only_partial_host_native_atomic_supported, ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED,
                "Whether only some of its atomics on host memory are atomic for the CPU.")
// clang-format on
