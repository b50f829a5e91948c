#pragma once

#include <cufile.h>

#include <filesystem>
#include <string>

#include "api/function.hpp"

/// The driver's code means something only beside CU_FILE_CUDA_DRIVER_ERROR: a success can come as {0, 801}.
inline bool operator==(const CUfileError_t& a, const CUfileError_t& b) noexcept { return a.err == b.err; }

namespace cupola::api {

template <>
[[noreturn]] void throw_status(CUfileError_t status, const char* call, std::string_view detail);

/// The failure in the result of a read or a write, as a positive errno or cuFile code. `count` is negative.
int cufile_failure(ssize_t count, int error_number) noexcept;

/// cuFile's log, from which errors quote.
namespace cufile_log {
/// Follows the log at `path` from now on.
void follow(const std::filesystem::path& path);
/// Makes a log that lives in memory, follows it, and gives a path to it.
std::filesystem::path follow_memory();
/// Passes over what the log has so far.
void skip() noexcept;
/// The first error logged since the last call, without its time stamp, or "".
std::string take_error();
}  // namespace cufile_log

/// A function of cuFile that returns nothing.
class CuFileRelease : public Symbol {
 public:
  constexpr CuFileRelease(const char* name, int version) noexcept : Symbol(Library::cufile, name, version) {}

  /// Does nothing in a forked child or at exit, where cuFile would crash.
  void operator()(void* handle) const {
    if (process::may_release()) reinterpret_cast<void (*)(void*)>(address())(handle);
  }
};

// These are the library's own. Call those that open it, or that configure it, through src/io/cufile.
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverOpen, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverClose_v2, 12000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileUseCount, 12000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetVersion, 12030);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverGetProperties, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverGetP2PFlags, 13010);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverSetPollMode, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverSetMaxDirectIOSize, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverSetMaxCacheSize, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileDriverSetMaxPinnedMemSize, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetBARSizeInKB, 13000);

CUPOLA_LIBRARY_FUNCTION(cufile, cuFileHandleRegister, 11040);
[[gnu::visibility("hidden")]] inline constinit CuFileRelease cuFileHandleDeregister{"cuFileHandleDeregister", 11040};
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileBufRegister, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileBufDeregister, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileRead, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileWrite, 11040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileBatchIOSetUp, 12010);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileBatchIOSubmit, 12010);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileBatchIOGetStatus, 12010);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileBatchIOCancel, 12010);
[[gnu::visibility("hidden")]] inline constinit CuFileRelease cuFileBatchIODestroy{"cuFileBatchIODestroy", 12010};
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileStreamRegister, 12020);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileReadAsync, 12020);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileWriteAsync, 12020);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileReadv, 13040);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileWritev, 13040);

CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetParameterSizeT, 12090);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileSetParameterSizeT, 12090);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetParameterBool, 12090);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileSetParameterBool, 12090);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetParameterString, 12090);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileSetParameterString, 12090);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetParameterMinMaxValue, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileSetParameterPosixPoolSlabArray, 13000);

CUPOLA_LIBRARY_FUNCTION(cufile, cuFileSetStatsLevel, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetStatsLevel, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileStatsStart, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileStatsStop, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileStatsReset, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetStatsL1, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetStatsL2, 13000);
CUPOLA_LIBRARY_FUNCTION(cufile, cuFileGetStatsL3, 13000);

}  // namespace cupola::api
