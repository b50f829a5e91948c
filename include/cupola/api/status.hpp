#pragma once

#include <string>

namespace cupola::api {

/// What Cupola knows of a status code. It comes from Cupola's own tables, so it needs no library to be loaded.
struct StatusText {
  /// "CUDA_ERROR_INVALID_VALUE".
  std::string name;
  /// What it means and, where that is known, what to do.
  std::string meaning;
};

/// Describes a CUresult, an unknown one too.
StatusText describe_driver_status(int code);

/// The meaning of a CUresult that the driver has just given this thread, with the emulated GPU's report or reason.
std::string explain_driver_status(int code);

/// Describes an nvrtcResult, an unknown one too.
StatusText describe_nvrtc_status(int code);

}  // namespace cupola::api
