#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "cupola/api/symbols.hpp"
#include "cupola/io/cufile_symbols.hpp"
#include "cupola/support/text.hpp"
#include "io/cufile/driver.hpp"

namespace cupola::io::cufile {
namespace {

thread_local std::string explanation;

/// Turns what `action` throws into a status and an explanation.
template <class Action>
CUfileError_t report(Action action) noexcept {
  int code = CU_FILE_SUCCESS;
  explanation.clear();
  try {
    action();
  } catch (const CudaError& error) {
    code = error.library() == Library::cufile ? error.code() : CU_FILE_CUDA_DRIVER_ERROR;
    explanation = error.what();
    if (code == CU_FILE_CUDA_DRIVER_ERROR && error.library() == Library::driver) {
      return {CU_FILE_CUDA_DRIVER_ERROR, static_cast<CUresult>(error.code())};
    }
    explanation.erase(0, explanation.find(": ") + 2);
  } catch (const std::exception& error) {
    code = dynamic_cast<const ValueError*>(&error) ? CU_FILE_INVALID_VALUE : CU_FILE_INTERNAL_ERROR;
    explanation = error.what();
  }
  return {static_cast<CUfileOpError>(code), CUDA_SUCCESS};
}

template <class T>
T& required(T* pointer) {
  if (!pointer) throw ValueError("a pointer that is needed is null");
  return *pointer;
}

void refuse_after_fork() {
  if (process::forked()) const Guard throws;
}

/// Calls `prepare`, then the library's own function.
template <auto& function, void (*prepare)(), class = std::remove_cvref_t<decltype(function)>>
struct After;

template <auto& function, void (*prepare)(), class... Args>
struct After<function, prepare, api::Function<CUfileError_t (*)(Args...)>> {
  static CUfileError_t call(Args... args) {
    CUfileError_t status = report(prepare);
    if (status.err == CU_FILE_SUCCESS) status = function.unchecked(args...);
    if (status.err != CU_FILE_CUDA_DRIVER_ERROR) status.cu_err = CUDA_SUCCESS;
    return status;
  }
};

template <auto& function, void (*prepare)(), class... Args>
struct After<function, prepare, api::Function<ssize_t (*)(Args...)>> {
  static ssize_t call(Args... args) {
    const CUfileError_t status = report(prepare);
    errno = 0;
    return status.err == CU_FILE_SUCCESS ? function.unchecked(args...) : -status.err;
  }
};

CUfileError_t open_driver() { return report(open); }
CUfileError_t close_driver() { return report(close); }

template <auto& raw, Parameter::Kind kind, class Id, class T>
CUfileError_t get_scalar(Id id, T* value) {
  const Parameter* row = parameter(kind, id);
  return report([&] { row ? void(required(value) = std::get<kind>(get(row->name))) : raw(id, value); });
}

template <auto& raw, Parameter::Kind kind, class Id, class T>
CUfileError_t set_any(Id id, T value) {
  return report([&] {
    if constexpr (kind == Parameter::text) required(value);
    const Parameter* row = parameter(kind, id);
    row ? set(row->name, Value(std::in_place_index<kind>, value)) : raw(id, value);
  });
}

CUfileError_t get_text(CUFileStringConfigParameter_t id, char* text, int capacity) {
  return report([&] {
    const Parameter* row = parameter(Parameter::text, id);
    if (!row) return api::cuFileGetParameterString(id, text, capacity);
    const auto value = std::get<std::string>(get(row->name));
    if (std::cmp_less_equal(capacity, value.size())) {
      throw ValueError(concat(row->name, " needs room for ", value.size() + 1, " bytes, not ", capacity));
    }
    std::memcpy(&required(text), value.c_str(), value.size() + 1);
  });
}

CUfileError_t set_slabs(const std::size_t* sizes, const std::size_t* counts, int length) {
  return report([&] {
    check_limits({1, 64}, std::max(length, 0), "the number of slabs");
    const auto count = static_cast<std::size_t>(length);
    check_slabs({&required(sizes), count}, {&required(counts), count}, "the slabs");
    const Guard guard;
    api::cuFileSetParameterPosixPoolSlabArray(sizes, counts, length);
  });
}

/// The setters that work while cuFile is open. Some versions take any value, and drop it in silence.
template <auto& raw, CUFileSizeTConfigParameter_t id, class... First>
CUfileError_t set_property(First... first, std::size_t value) {
  return report([&] {
    const Parameter& row = *parameter(Parameter::number, id);
    check_limits(row.limits, value, concat(row.name));
    prepare_query();
    raw(first..., value);
  });
}

CUfileError_t set_poll_mode(bool poll, std::size_t threshold) {
  return set_property<api::cuFileDriverSetPollMode, CUFILE_PARAM_POLLTHRESHOLD_SIZE_KB, bool>(poll, threshold);
}

template <auto& raw, CUFileSizeTConfigParameter_t id>
CUfileError_t set_size(std::size_t value) {
  return set_property<raw, id>(value);
}

CUfileError_t get_range(CUFileSizeTConfigParameter_t id, std::size_t* lowest, std::size_t* highest) {
  return report([&] {
    const Parameter* row = parameter(Parameter::number, id);
    if (!row) return api::cuFileGetParameterMinMaxValue(id, lowest, highest);
    const Limits range = limits(row->name);
    required(lowest) = range.lowest;
    required(highest) = range.highest;
  });
}

CUfileError_t get_bar_size(int device, std::size_t* kilobytes) {
  return report([&] { required(kilobytes) = bar_size(device) / 1024; });
}

CUfileError_t set_statistics_level(int level) {
  return report([&] {
    if (level < 0 || level > 3) throw ValueError(concat("the level of statistics must be from 0 to 3, not ", level));
    const Guard guard;
    api::cuFileSetStatsLevel(level);
    if (api::cuFileUseCount.unchecked() == 0) guard->staged["stats_level"] = static_cast<std::uint64_t>(level);
  });
}

CUfileError_t start_counting() {
  return report([] {
    const Guard guard;
    int level = 0;
    api::cuFileGetStatsLevel(&level);
    check_statistics_level(guard, level, "cuFileStatsStart");
    api::cuFileStatsStart();
  });
}

template <int level>
CUfileError_t get_statistics(std::byte* out) {
  return report([&] { read_statistics(level, &required(out)); });
}

template <class Function>
void* address_of(Function* function) {
  return reinterpret_cast<void*>(function);
}

#define AFTER(name, prepare) {#name, address_of(After<api::name, prepare>::call)}
#define SCALAR(name, template_name, kind, Id, T) \
  {#name, address_of(template_name<api::name, Parameter::kind, CUFile##Id##ConfigParameter_t, T>)}
#define SIZE(name, id) {#name, address_of(set_size<api::name, CUFILE_PARAM_PROPERTIES_##id>)}

void* find_guard(std::string_view name) {
  const std::pair<std::string_view, void*> guards[] = {
      {"cuFileDriverOpen", address_of(open_driver)},
      {"cuFileDriverClose_v2", address_of(close_driver)},
      AFTER(cuFileHandleRegister, ensure_open),
      AFTER(cuFileBufRegister, ensure_open),
      AFTER(cuFileBatchIOSetUp, ensure_open),
      AFTER(cuFileStreamRegister, ensure_open),
      AFTER(cuFileReadAsync, ensure_open),
      AFTER(cuFileWriteAsync, ensure_open),
      AFTER(cuFileRead, refuse_after_fork),
      AFTER(cuFileWrite, refuse_after_fork),
      AFTER(cuFileReadv, refuse_after_fork),
      AFTER(cuFileWritev, refuse_after_fork),
      AFTER(cuFileBatchIOSubmit, refuse_after_fork),
      AFTER(cuFileBatchIOGetStatus, refuse_after_fork),
      SCALAR(cuFileGetParameterSizeT, get_scalar, number, SizeT, std::size_t),
      SCALAR(cuFileGetParameterBool, get_scalar, flag, Bool, bool),
      SCALAR(cuFileSetParameterSizeT, set_any, number, SizeT, std::size_t),
      SCALAR(cuFileSetParameterBool, set_any, flag, Bool, bool),
      SCALAR(cuFileSetParameterString, set_any, text, String, const char*),
      SIZE(cuFileDriverSetMaxDirectIOSize, MAX_DIRECT_IO_SIZE_KB),
      SIZE(cuFileDriverSetMaxCacheSize, MAX_DEVICE_CACHE_SIZE_KB),
      SIZE(cuFileDriverSetMaxPinnedMemSize, MAX_DEVICE_PINNED_MEM_SIZE_KB),
      {"cuFileDriverSetPollMode", address_of(set_poll_mode)},
      {"cuFileGetParameterString", address_of(get_text)},
      {"cuFileGetParameterMinMaxValue", address_of(get_range)},
      {"cuFileSetParameterPosixPoolSlabArray", address_of(set_slabs)},
      {"cuFileGetBARSizeInKB", address_of(get_bar_size)},
      {"cuFileSetStatsLevel", address_of(set_statistics_level)},
      {"cuFileStatsStart", address_of(start_counting)},
      {"cuFileGetStatsL1", address_of(get_statistics<1>)},
      {"cuFileGetStatsL2", address_of(get_statistics<2>)},
      {"cuFileGetStatsL3", address_of(get_statistics<3>)},
  };
  const auto* found = std::ranges::find(guards, name, &std::pair<std::string_view, void*>::first);
  return found == std::end(guards) ? nullptr : found->second;
}

}  // namespace

void* guarded_symbol(const char* name) {
  void* original = api::library_symbol(Library::cufile, name);
  void* guarded = original ? find_guard(name) : nullptr;
  return guarded ? guarded : original;
}

std::string explain_failure() {
  if (!explanation.empty()) return std::exchange(explanation, {});
  const std::string line = api::cufile_log::take_error();
  return line.empty() ? line : "cuFile logged: " + line;
}

}  // namespace cupola::io::cufile
