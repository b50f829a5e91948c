// The details that some calls add to their lines in fake_calls().

#include <sstream>

#include "driver/runtime/event.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

/// The stream or context of each event's last record.
auto& recorded_in = *new std::map<CUevent, const void*>;
auto& pool_peers = *new std::map<CUmemoryPool, std::set<int>>;

void trace_options(const CUmemcpyAttributes& options) {
  trace(concat("order=", int{options.srcAccessOrder}, ",flags=", options.flags, ",hints=", int{options.srcLocHint.type},
               int{options.dstLocHint.type}));
}

void trace_peers(CUcontext to, CUcontext from) { trace(concat(active(from).device, " to ", active(to).device)); }

void trace_prefetch(CUmemLocation location) {
  trace(concat("to ", location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU));
}

void trace_prefetches(size_t count, CUmemLocation* locations, size_t* starts, size_t runs) {
  for (size_t i = 0; i < count; ++i) trace_prefetch(locations[std::upper_bound(starts, starts + runs, i) - starts - 1]);
}

}  // namespace

WRAP(cuCtxSynchronize, 2000) {
  trace(current_context());
  next();
}

WRAP(cuStreamSynchronize, 2000, CUstream stream) {
  trace(stream);
  next(stream);
}

WRAP(cuEventRecord, 2000, CUevent event, CUstream stream) {
  next(event, stream);
  recorded_in[event] = stream;
  note_record(event);
}

WRAP(cuCtxRecordEvent, 12050, CUcontext context, CUevent event) {
  next(context, event);
  recorded_in[event] = context;
}

WRAP(cuEventDestroy, 4000, CUevent event) {
  next(event);
  recorded_in.erase(event);
  forget_records(event);
}

WRAP(cuStreamWaitEvent, 3020, CUstream stream, CUevent event, unsigned flags) {
  trace(concat(hex(as_number(stream)), " after ", hex(as_number(recorded_in[event]))));
  next(stream, event, flags);
}

WRAP(cuMemcpyAsync, 4000, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  trace(stream);
  next(to, from, size, stream);
}

WRAP(cuMemcpyPeerAsync, 4000, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
     size_t size, CUstream stream) {
  trace_peers(to_context, from_context);
  next(to, to_context, from, from_context, size, stream);
}

WRAP(cuMemcpy3DPeerAsync, 4000, const CUDA_MEMCPY3D_PEER* rows, CUstream stream) {
  trace_peers(rows->dstContext, rows->srcContext);
  next(rows, stream);
}

WRAP(cuMemcpyWithAttributesAsync, 13020, CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes* options,
     CUstream stream) {
  trace_options(*options);
  next(to, from, size, options, stream);
}

WRAP(cuMemcpyBatchAsync, 13000, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
     CUmemcpyAttributes* options, size_t* starts, size_t runs, CUstream stream) {
  for (size_t run = 0; run < runs; ++run) {
    trace(concat("from ", starts[run]));
    trace_options(options[run]);
  }
  next(to, from, sizes, count, options, starts, runs, stream);
}

WRAP(cuMemsetD8Async, 3020, CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  trace(stream);
  next(to, value, count, stream);
}

WRAP(cuMemsetD16Async, 3020, CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  trace(stream);
  next(to, value, count, stream);
}

WRAP(cuMemsetD32Async, 3020, CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  trace(stream);
  next(to, value, count, stream);
}

WRAP(cuMemFreeAsync, 11020, CUdeviceptr pointer, CUstream stream) {
  trace(stream);
  next(pointer, stream);
}

WRAP(cuMemPrefetchAsync, 12020, CUdeviceptr pointer, size_t size, CUmemLocation location, unsigned flags,
     CUstream stream) {
  trace_prefetch(location);
  next(pointer, size, location, flags, stream);
}

WRAP(cuMemPrefetchBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count, CUmemLocation* locations,
     size_t* starts, size_t runs, unsigned long long flags, CUstream stream) {
  next(pointers, sizes, count, locations, starts, runs, flags, stream);
  trace_prefetches(count, locations, starts, runs);
}

WRAP(cuMemDiscardAndPrefetchBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count,
     CUmemLocation* locations, size_t* starts, size_t runs, unsigned long long flags, CUstream stream) {
  next(pointers, sizes, count, locations, starts, runs, flags, stream);
  trace_prefetches(count, locations, starts, runs);
}

WRAP(cuMemDiscardBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count, unsigned long long flags,
     CUstream stream) {
  next(pointers, sizes, count, flags, stream);
  for (size_t i = 0; i < count; ++i) trace(concat(sizes[i]));
}

WRAP(cuMemPoolSetAccess, 11020, CUmemoryPool pool, const CUmemAccessDesc* changes, size_t count) {
  next(pool, changes, count);
  for (const CUmemAccessDesc& change : std::span(changes, count)) {
    pool_peers[pool].erase(change.location.id);
    if (change.flags) pool_peers[pool].insert(change.location.id);
  }
}

WRAP(cuMemPoolDestroy, 11020, CUmemoryPool pool) {
  trace(concat("peers=", pool_peers[pool].size()));
  pool_peers.erase(pool);
  next(pool);
}

WRAP(cuMemSetAccess, 10020, CUdeviceptr start, size_t size, const CUmemAccessDesc* grants, size_t count) {
  next(start, size, grants, count);
  for (const CUmemAccessDesc& grant : std::span(grants, count)) trace(concat(grant.location.id, ":", int{grant.flags}));
}

WRAP(cuDeviceSetGraphMemAttribute, 11040, CUdevice device, CUgraphMem_attribute which, void* value) {
  next(device, which, value);
  trace(std::to_string(which));
}

WRAP(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode) {
  trace(std::to_string(mode));
  next(stream, mode);
}

WRAP(cuGraphInstantiateWithParams, 12000, CUgraphExec* exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* params) {
  trace(concat("flags ", params->flags));
  next(exec, graph, params);
}

WRAP(cuGraphLaunch, 10000, CUgraphExec exec, CUstream stream) {
  trace(stream);
  hand_over_to_callbacks();
  next(exec, stream);
}

WRAP(cuLinkCreate, 6050, unsigned count, CUjit_option* keys, void** values, CUlinkState* state) {
  for (const CUjit_option key : {CU_JIT_TARGET, CU_JIT_MAX_REGISTERS}) {
    if (const auto* found = std::find(keys, keys + count, key); found != keys + count) {
      trace(concat(as_number(values[found - keys])));
    }
  }
  next(count, keys, values, state);
}

WRAP(cuLinkAddData, 6050, CUlinkState state, CUjitInputType type, void* data, size_t size, const char* name,
     unsigned count, CUjit_option* keys, void** values) {
  trace(std::string(name ? name : ""));
  next(state, type, data, size, name, count, keys, values);
}

/// It also takes sRGB, which the emulator refuses.
WRAP(cuTexObjectCreate, 5000, CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
     const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  std::ostringstream text;
  text << "type=" << resource->resType;
  if (const auto& linear = resource->res.linear; resource->resType == CU_RESOURCE_TYPE_LINEAR) {
    text << " format=" << linear.format << "x" << linear.numChannels << " size=" << linear.sizeInBytes;
  }
  if (const auto& rows = resource->res.pitch2D; resource->resType == CU_RESOURCE_TYPE_PITCH2D) {
    text << " format=" << rows.format << "x" << rows.numChannels << " size=" << rows.width << "x" << rows.height
         << " pitch=" << rows.pitchInBytes;
  }
  CUDA_TEXTURE_DESC s = *sampling;
  text << " address=" << s.addressMode[0] << s.addressMode[1] << s.addressMode[2] << " filter=" << s.filterMode
       << s.mipmapFilterMode << " flags=" << s.flags << " anisotropy=" << s.maxAnisotropy
       << " levels=" << s.mipmapLevelBias << "," << s.minMipmapLevelClamp << "," << s.maxMipmapLevelClamp << " border=";
  for (const float channel : s.borderColor) text << channel << ";";
  trace(text.str());
  s.flags &= ~CU_TRSF_SRGB;
  next(handle, resource, &s, view);
}

}  // namespace cupola::emulator::driver
