#pragma once

// What most programs need. Each room's other headers, and all of graph/, io/ and system/, are included by name.

#include "cupola/compiler/errors.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/compiler/program.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "cupola/launch/launch.hpp"
#include "cupola/memory/buffer.hpp"
#include "cupola/memory/span.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"
