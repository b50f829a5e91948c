#pragma once

#include <optional>

#include "pathfinder/candidates.hpp"

namespace cupola::pathfinder {

/// Whether a loaded libcuda is the toolkit's stub, wherever it was copied to.
bool is_stub_driver(void* handle);

/// The newest CUDA major that a libcuda runs. It loads the library only where its name does not tell, and never
/// starts it.
std::optional<int> major_of_driver(const Entry& driver);

}  // namespace cupola::pathfinder
