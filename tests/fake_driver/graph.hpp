#pragma once

// The fake driver's graphs. A launch replays each node through the fake's own stream calls.

#include <map>
#include <vector>

#include "fake_driver/graph_capture.hpp"

extern "C" CUresult cuGetProcAddress(const char*, void**, int, cuuint64_t, CUdriverProcAddressQueryResult*);

/// Calls another function of the fake driver, and fails as it does.
#define FAKE_CALL(name, version, ...) \
  ::fake::succeed(reinterpret_cast<PFN_##name##_v##version>(::fake::look_up(#name, version))(__VA_ARGS__))

namespace fake {

inline void succeed(CUresult status) { require(status == CUDA_SUCCESS, status); }

inline void* look_up(const char* name, int version) {
  void* address = nullptr;
  cuGetProcAddress(name, &address, version, 0, nullptr);
  require(address, CUDA_ERROR_NOT_SUPPORTED);
  return address;
}

/// A counted reference to a user object. The last one to go runs its destructor.
using Reference = std::shared_ptr<void>;

/// A node's parameters, with copies of what they point to.
struct Work {
  CUgraphNodeParams params{};
  struct Storage {
    std::vector<std::string> arguments;
    std::vector<void*> pointers;
    std::vector<CUmemAccessDesc> access;
  };
  std::shared_ptr<Storage> storage;
  std::map<CUlaunchAttributeID, CUlaunchAttributeValue> attributes;
};

struct Node : Object {
  CUgraph graph = nullptr;
  Work work;
  std::vector<CUgraph> bodies;
  std::vector<CUgraphNode> before;
  std::vector<CUgraphNode> after;
};

struct Graph : Object {
  /// Handles only grow, so this is the order of creation.
  std::map<CUgraphNode, Node*> nodes;
  std::multimap<CUuserObject, Reference> references;
  /// For a clone, by the original node.
  std::map<CUgraphNode, CUgraphNode> clones;
  CUgraph parent = nullptr;
  std::weak_ptr<void> instance;
};

struct Condition : Object {
  unsigned value = 0;
};

CUgraph create_graph(CUgraph parent = nullptr);
void destroy_graph(CUgraph handle);
Work copy_work(const CUgraphNodeParams& params);
CUgraphNode add_node(CUgraph graph, const CUgraphNode* before, std::size_t count, CUgraphNodeParams& params);
/// Whether it has conditional, allocation or free nodes, which rule out clones and second instances.
bool is_unique(CUgraph graph);
bool is_being_captured(CUgraph graph);

}  // namespace fake
