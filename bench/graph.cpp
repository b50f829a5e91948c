// The C and C++ loops of graph.py.

#include "api/driver_graph.hpp"
#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"

namespace {

using namespace cupola;

struct Scene {
  Stream stream;
  Kernel kernel;
  Buffer a, b, c;
};

}  // namespace

extern "C" {

void* set_up(const char* source, CUstream handle) {
  const auto stream = Stream::borrow(handle);
  const auto buffer = [&] { return allocate(1024, stream); };
  return new Scene{stream, kernel(stream.device(), source, "add"), buffer(), buffer(), buffer()};
}

/// The floor: the driver's calls alone, with arguments that are ready, and nothing kept alive.
CUgraph capture_in_c(const Scene* scene, int launches) {
  CUfunction function = nullptr;
  api::cuKernelGetFunction(&function, scene->kernel.handle());
  CUdeviceptr a = scene->a.handle(), b = scene->b.handle(), c = scene->c.handle();
  int n = 256;
  void* parameters[] = {&a, &b, &c, &n};
  CUstream stream = scene->stream.handle();
  CUgraph graph = nullptr;
  api::cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  for (int i = 0; i < launches; ++i) api::cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, stream, parameters, nullptr);
  api::cuStreamEndCapture(stream, &graph);
  return graph;
}

void capture_and_drop_in_c(const Scene* scene, int launches, int count) {
  for (int i = 0; i < count; ++i) api::cuGraphDestroy(capture_in_c(scene, launches));
}

void capture_and_drop_in_cpp(const Scene* scene, int launches, int count) {
  for (int i = 0; i < count; ++i) {
    capture_graph(scene->stream, [&] {
      for (int j = 0; j < launches; ++j) {
        launch(scene->stream, {.grid = 1, .block = 256}, scene->kernel, scene->a, scene->b, scene->c, 256);
      }
    });
  }
}

CUgraphExec instantiate_in_c(const Scene* scene, int with_user_object, int launches) {
  CUgraph graph = capture_in_c(scene, launches);
  if (with_user_object) {
    CUuserObject object = nullptr;
    api::cuUserObjectCreate(&object, nullptr, [](void*) {}, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    api::cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  }
  CUgraphExec exec = nullptr;
  CUDA_GRAPH_INSTANTIATE_PARAMS options{};
  api::cuGraphInstantiateWithParams(&exec, graph, &options);
  api::cuGraphDestroy(graph);
  return exec;
}

void launch_in_c(const Scene* scene, CUgraphExec exec, int count) {
  CUstream stream = scene->stream.handle();
  for (int i = 0; i < count; ++i) api::cuGraphLaunch(exec, stream);
}
}
