#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cupola {

/// Demangles the long symbol of a kernel, since the C++ library gives up above 1,024 characters. Types are spelt
/// as that library spells them; expressions in templates are only sketched.
///
/// Gives nothing for a symbol that it cannot read, that is above 256 KiB or nests more than 256 deep, or
/// whose text would pass 16 MiB.
std::optional<std::string> demangle_long(std::string_view symbol);

}  // namespace cupola
