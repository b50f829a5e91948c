#pragma once

#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// Machine code for this machine's GPUs from Tile IR, by tileiras; or nothing if the driver reads that IR itself.
std::optional<ObjectCode> assemble_tiles_if_too_new(const ObjectCode& code);

}  // namespace cupola::compiler
