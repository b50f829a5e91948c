#pragma once

// Each instance of a template that is compiled later is an image of its own, which would have its own copy of every
// variable. So its PTX is made to use those of the earlier images.

#include "compiler/image/image.hpp"

namespace cupola::compiler {

struct SharedVariables {
  /// The variables that the parts define, by their keys.
  std::map<std::string, ImageVariable> own;
  /// The symbols of their pointers to earlier variables, each with that variable's key.
  std::map<std::string, std::string> pointers;
};

/// A variable's key is its name in the source. Where others may have that name too, a suffix follows. This
/// gives the name.
std::string_view name_of_key(std::string_view key);

/// Rewrites `parts`, which are to be linked, to use the variables of `earlier`. Throws Error where they cannot.
SharedVariables share_variables(std::vector<ObjectCode>& parts, const std::map<std::string, ImageVariable>& earlier);

}  // namespace cupola::compiler
