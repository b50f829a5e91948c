#pragma once

// Which kernels of an image a name stands for.

#include <string>
#include <string_view>
#include <vector>

#include "cupola/compiler/object_code.hpp"

namespace cupola {

/// The symbols of those kernels. The name may lack namespaces, and the template arguments that a launch can tell.
std::vector<std::string> symbols_named(const ObjectCode& code, const std::string& name);

}  // namespace cupola
