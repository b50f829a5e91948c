#pragma once

// What most programs need. all.hpp has the rest too: graphs, files, pools, views, textures and monitoring.

#include "cupola/array/create.hpp"
#include "cupola/array/span.hpp"
#include "cupola/compiler/errors.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/compiler/program.hpp"
#include "cupola/hash.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "cupola/launch/launch.hpp"
#include "cupola/launch/module.hpp"
#include "cupola/launch/work_size.hpp"
#include "cupola/memory/buffer.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/print.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"
