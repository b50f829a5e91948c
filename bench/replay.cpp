// The C loops of replay.py. Calls take turns between two sets of arrays, so every node changes each time.

#include "api/driver_graph.hpp"
#include "cupola/cupola.hpp"

namespace {

using namespace cupola;

struct Scene {
  Stream stream;
  Kernel kernel;
  int launches;
  std::vector<Buffer> buffers;
  CUfunction function = nullptr;
  CUgraphExec exec = nullptr;
  std::vector<CUgraphNode> nodes;
  std::array<CUdeviceptr, 3> addresses{};
  int n = 256;
  std::array<void*, 4> parameters{&addresses[0], &addresses[1], &addresses[2], &n};
  std::size_t calls = 0;

  void take_other_arrays() {
    const std::size_t first = ++calls % 2 * addresses.size();
    for (std::size_t i = 0; i < addresses.size(); ++i) addresses[i] = buffers[first + i].handle();
  }

  CUgraphNodeParams node() {
    CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_KERNEL};
    params.kernel = {function, 1, 1, 1, 256, 1, 1, 0, parameters.data()};
    return params;
  }
};

}  // namespace

extern "C" {

void* set_up(const char* source, CUstream handle, int launches) {
  const auto stream = Stream::borrow(handle);
  auto* scene = new Scene{stream, kernel(stream.device(), source, "add"), launches};
  for (int i = 0; i < 6; ++i) scene->buffers.emplace_back(allocate(1024, stream)).fill(0, stream);
  api::cuKernelGetFunction(&scene->function, scene->kernel.handle());
  scene->take_other_arrays();
  CUgraph graph = nullptr;
  api::cuGraphCreate(&graph, 0);
  for (int i = 0; i < launches; ++i) {
    CUgraphNodeParams params = scene->node();
    CUgraphNode node = nullptr;
    api::cuGraphAddNode(&node, graph, i ? &scene->nodes.back() : nullptr, nullptr, i ? 1 : 0, &params);
    scene->nodes.push_back(node);
  }
  CUDA_GRAPH_INSTANTIATE_PARAMS options{};
  api::cuGraphInstantiateWithParams(&scene->exec, graph, &options);
  return scene;
}

void launch_each(Scene* scene, int count) {
  for (int call = 0; call < count; ++call) {
    scene->take_other_arrays();
    for (int i = 0; i < scene->launches; ++i) {
      api::cuLaunchKernel(scene->function, 1, 1, 1, 256, 1, 1, 0, scene->stream.handle(), scene->parameters.data(),
                          nullptr);
    }
  }
}

void update_and_launch(Scene* scene, int count) {
  for (int call = 0; call < count; ++call) {
    scene->take_other_arrays();
    CUgraphNodeParams params = scene->node();
    for (CUgraphNode node : scene->nodes) api::cuGraphExecNodeSetParams(scene->exec, node, &params);
    api::cuGraphLaunch(scene->exec, scene->stream.handle());
  }
}
}
