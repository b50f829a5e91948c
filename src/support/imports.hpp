#pragma once

#include <string_view>

namespace cupola {

/// Makes the loaded libraries whose soname starts with `soname` call `replacement` in place of the function `name` that
/// they import. It lasts until they are unloaded. Returns how many entries of their global offset tables now hold it.
int redirect_imports(std::string_view soname, std::string_view name, void* replacement);

}  // namespace cupola
