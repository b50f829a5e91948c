#include "cupola/support/error.hpp"

#include <system_error>

#include "cupola/support/text.hpp"

namespace cupola {

FileError::FileError(const std::string& action, std::string path, int error_number)
    : Error(concat(action, " ", path, ": ", std::generic_category().message(error_number)), Library::cupola,
            error_number),
      path_(std::move(path)) {}

}  // namespace cupola
