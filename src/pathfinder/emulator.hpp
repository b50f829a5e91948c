#pragma once

#include <cstddef>

#include "cupola/pathfinder/emulator.hpp"
#include "cupola/pathfinder/environment.hpp"
#include "support/paths.hpp"

namespace cupola::pathfinder {

inline constexpr std::string_view kDriverVariable = "CUPOLA_DRIVER";

/// Whether CUPOLA_DRIVER asks for the emulated GPU. Throws ValueError for a value that names no driver.
bool emulator_is_chosen(const Environment& environment);
bool emulator_is_chosen();

/// Whether the libcuda.so.1 in this process is the emulated GPU's, whoever loaded it. It loads nothing, and gives
/// the emulated GPU the finder below when it first sees it.
bool emulator_is_loaded();

/// The folder of the emulated GPU's libcuda.so.1, which is installed with this library.
Path emulator_folder();

/// The emulated GPU runs only PTX, and calls this for the PTX of any other image. emulator/driver/exports.h has the
/// same types.
using AddPtx = void (*)(void* list, const char* name, const char* text, std::size_t size);
using FindPtx = void (*)(const void* image, std::size_t size, AddPtx add, void* list);

/// The compiler, which lies above the pathfinder, calls it while this library is loaded.
void set_ptx_finder(FindPtx find) noexcept;

}  // namespace cupola::pathfinder
