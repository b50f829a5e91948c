#pragma once

// What the emulated GPU's libcuda.so.1 exports beside the driver's API. All of it works before cuInit.

#include <cstddef>

extern "C" {

/// `name` stands for the source in reports on code without `.loc` lines.
using CupolaAddPtx = void (*)(void* list, const char* name, const char* text, std::size_t size);
/// Calls `add` for each PTX source of a cubin, a fatbin or another input of the linker, if it knows them.
using CupolaFindPtx = void (*)(const void* image, std::size_t size, CupolaAddPtx add, void* list);

/// The driver calls `find`, without its lock, for each image that is not PTX.
void cupola_emulator_set_ptx_finder(CupolaFindPtx find);

/// The report of the fault that has this status, or why this thread's last call gave it, or "". Copy it at once.
const char* cupola_emulator_explain(int status);

/// Waits for all queued work. Gives the report of a fault that no call has returned yet, or "".
const char* cupola_emulator_finish();

/// Stops running kernels, drops queued work, and forgets any fault. Contexts and memory stay.
void cupola_emulator_clear_fault();
}
