#pragma once

namespace cupola::debug_dot {

/// What `GraphDefinition::debug_dot_print` shows. Join several with `|`.
enum Flag : unsigned {
  /// Everything below.
  verbose = 1U << 0,
  /// The runtime's names for types, not the driver's.
  runtime_types = 1U << 1,
  /// The shape of each launch.
  kernel_node_params = 1U << 2,
  /// The addresses and size of each copy.
  memcpy_node_params = 1U << 3,
  /// The address, value and size of each fill.
  memset_node_params = 1U << 4,
  /// The function and data of each callback.
  host_node_params = 1U << 5,
  /// The event of each record and wait.
  event_node_params = 1U << 6,
  /// The external semaphores that nodes signal.
  ext_semas_signal_node_params = 1U << 7,
  /// Those that nodes wait for.
  ext_semas_wait_node_params = 1U << 8,
  /// Each launch's attributes, such as its priority.
  kernel_node_attributes = 1U << 9,
  /// The handles of nodes and kernels.
  handles = 1U << 10,
  /// The size and place of each allocation.
  mem_alloc_node_params = 1U << 11,
  /// The address of each free.
  mem_free_node_params = 1U << 12,
  /// The steps of each batch of memory operations.
  batch_mem_op_node_params = 1U << 13,
  /// A number on each edge.
  extra_topo_info = 1U << 14,
  /// The condition and kind of each conditional node.
  conditional_node_params = 1U << 15,
};

}  // namespace cupola::debug_dot
