#pragma once

#include <vector>

#include "cupola/ptx/parameter_use.hpp"
#include "ptx/syntax.hpp"

namespace cupola::ptx {

/// For each of the module's functions, what it does with each parameter, itself or in the functions that it calls.
///
/// It errs only towards a store. Each state space counts as one variable, so a pointer that is put in memory may come
/// out of any load from there. A pointer that is loaded through a parameter is not that parameter.
/// A weak function is taken as it stands, so the result does not outlast a link that replaces one.
std::vector<std::vector<ParameterUse>> analyze_parameters(const syntax::Module& module);

/// Whether a kernel reads an address from global or constant memory and accesses what is there. A value that is added
/// to a pointer is an index, so `is_pointer` says which parameters are.
bool follows_stored_addresses(const syntax::Module& module, std::string_view kernel,
                              const std::vector<bool>& is_pointer);

}  // namespace cupola::ptx
