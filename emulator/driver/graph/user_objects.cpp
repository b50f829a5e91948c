// Objects of the program's that graphs keep alive.

#include "driver/graph/graph.hpp"

namespace cupola::emulator::driver {
namespace {

constexpr unsigned kMostReferences = INT32_MAX;

struct UserObject : Object {
  std::weak_ptr<void> life;
  /// It stands for all the references that no graph holds.
  Reference loose;
  std::uint64_t loose_count = 0;
};

}  // namespace

DRIVER_FUNCTION(cuUserObjectCreate, 11030, CUuserObject* handle, void* data, CUhostFn destroy, unsigned count,
                unsigned flags) {
  require(handle && destroy && count > 0 && count <= kMostReferences && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  const auto object = std::make_shared<UserObject>();
  *handle = add<CUuserObject>("user object", object);
  object->loose = Reference(*handle, [=](void* self) {
    remove_object(self);
    Task task = callback_task([=] { destroy(data); }, data);
    task.runs_after_fault = true;
    submit(nullptr, std::move(task), {});
  });
  object->life = object->loose;
  object->loose_count = count;
}

DRIVER_FUNCTION(cuUserObjectRetain, 11030, CUuserObject handle, unsigned count) {
  UserObject& object = get<UserObject>(handle);
  require(count > 0 && count <= kMostReferences);
  object.loose = object.life.lock();
  object.loose_count += count;
}

DRIVER_FUNCTION(cuUserObjectRelease, 11030, CUuserObject handle, unsigned count) {
  const auto object = share<UserObject>(handle);
  if (count > object->loose_count) misuse("a user object is released too often");
  object->loose_count -= count;
  if (object->loose_count == 0) object->loose.reset();
}

DRIVER_FUNCTION(cuGraphRetainUserObject, 11030, CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
  require(count > 0 && count <= kMostReferences);
  for (unsigned i = 0; i < count; ++i)
    get<Graph>(graph).references.emplace(handle, get<UserObject>(handle).life.lock());
  if (flags & CU_GRAPH_USER_OBJECT_MOVE) cuUserObjectRelease_11030(handle, count);
}

DRIVER_FUNCTION(cuGraphReleaseUserObject, 11030, CUgraph graph, CUuserObject handle, unsigned count) {
  auto& references = get<Graph>(graph).references;
  if (references.count(handle) < count) misuse("the graph does not hold this user object");
  for (unsigned i = 0; i < count; ++i) references.erase(references.find(handle));
}

}  // namespace cupola::emulator::driver
