#include "cupola/launch/tracing.hpp"

#include <algorithm>

#include "compiler/image/object_code.hpp"
#include "cupola/array/import.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_state.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/traced_instance.hpp"
#include "ptx/analysis.hpp"

namespace cupola {
namespace {

/// Not null, and as well aligned as any allocation.
constexpr CUdeviceptr kAbstractAddress = CUdeviceptr{1} << 40;

bool has_state(const Kernel& kernel) {
  const auto is_state = [](const compiler::ImageVariable& variable) { return !variable.is_constant; };
  if (const ModuleVariables* variables = kernel.share()->variables) {
    return std::ranges::any_of(variables->writable(), [&](const auto& entry) { return is_state(entry.second); });
  }
  return !kernel.code() || std::ranges::any_of(compiler::facts_of(*kernel.code()).variables, is_state);
}

bool may_have_variables(const Kernel& kernel) {
  if (kernel.share()->variables) return true;
  if (!kernel.code()) return false;
  // A fatbin's compressed parts cannot be read, but hold the same program as its other parts.
  const compiler::ImageFacts& facts = compiler::facts_of(*kernel.code());
  return !facts.variables.empty() || (facts.has_compressed && facts.kernels.empty());
}

/// A raw address, alone or in a struct, or an array of pointers.
bool holds_address(const Parameter& parameter, const Argument& argument) {
  if (argument.is_array()) return std::ranges::count(parameter.spelling, '*') > 1;
  if (argument.kind == Argument::Kind::pointer) return argument.address != 0;
  if (argument.kind == Argument::Kind::integer && argument.integer == 0) return false;
  return parameter.kind == Parameter::Kind::pointer || parameter.role == ParameterUse::Role::address;
}

bool may_hold_addresses(const Argument& argument) {
  const DType type = argument.type;
  return argument.is_array() && (argument.is_unchecked || !type.is_known() || (type.is_integer() && type.bits == 64));
}

/// Nothing where there is only machine code, which does not tell.
std::optional<bool> follows_stored_addresses(const Kernel& kernel, const Signature& signature,
                                             std::span<const Argument> arguments) {
  // The PTX can cost a second compile.
  if (!may_have_variables(kernel) && std::ranges::none_of(arguments, may_hold_addresses)) return false;
  std::vector<bool> is_pointer;
  for (std::size_t i = 0; i < signature.parameters().size(); ++i) is_pointer.push_back(arguments[i].is_array());
  try {
    const std::string text = ptx_as_compiled(kernel);
    return ptx::follows_stored_addresses(ptx::syntax::parse(text), kernel.share()->symbol, is_pointer);
  } catch (const StateError&) {
    return std::nullopt;
  }
}

LaunchEffects address_effects(const Kernel& kernel, const Signature& signature, std::span<const Argument> arguments) {
  const char* const advice = ", and a traced graph would not know of that memory; pass each array as an argument";
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!holds_address(signature.parameters()[i], arguments[i])) continue;
    return {.unseen_memory = concat(signature, " takes a raw address in argument ", i + 1, advice),
            .has_raw_address = true};
  }
  const std::optional<bool> follows = follows_stored_addresses(kernel, signature, arguments);
  if (!follows) {
    return {.unseen_memory = concat(signature, " could read a raw address from an array or a variable, which machine ",
                                    "code does not show; make the module from source or PTX"),
            .has_raw_address = std::nullopt};
  }
  if (!*follows) return {};
  return {.unseen_memory = concat(signature, " reads a raw address from an array or a variable", advice),
          .has_raw_address = true};
}

LaunchEffects effects_of(const Kernel& kernel, const Signature& signature, std::span<const Argument> arguments) {
  LaunchEffects effects = address_effects(kernel, signature, arguments);
  if (has_state(kernel)) {
    effects.unseen_memory =
        concat(signature, " shares a __device__ variable, whose changes a traced graph would not keep in ",
               "order; make that const or __constant__, or pass it as an array");
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    effects.is_written.push_back(arguments[i].is_array() &&
                                 signature.parameters()[i].access != Parameter::Access::read);
  }
  return effects;
}

}  // namespace

AbstractArray::AbstractArray(DType dtype, std::vector<std::int64_t> shape, std::vector<std::int64_t> strides,
                             bool is_read_only)
    : dtype_(dtype), shape_(std::move(shape)), strides_(std::move(strides)), is_read_only_(is_read_only) {
  if (!strides_.empty() && strides_.size() != shape_.size()) throw ValueError("an array has a stride for each axis");
}

void AbstractArray::check_in_place() const { throw TypeError("an abstract array has no memory to launch with"); }

Argument to_argument(const AbstractArray& array) {
  const ArrayInfo info{.address = kAbstractAddress,
                       .dtype = array.dtype_,
                       .element_bits = array.dtype_.size() * 8,
                       .shape = array.shape_,
                       .strides = array.strides_.empty() ? nullptr : array.strides_.data(),
                       .is_read_only = array.is_read_only_};
  Argument argument = to_argument(info, array);
  argument.device = Argument::kAnywhere;
  return argument;
}

LaunchEffects trace_effects(const RegisteredKernel& kernel, std::span<const Argument> arguments, const Device& device) {
  const StreamRef target = default_stream_of(device);
  const Kernel& instance = instance_for(kernel, arguments, target);
  const Signature& signature = instance.signature(target.context);
  check_argument_count(signature, arguments.size());
  return effects_of(instance, signature, arguments);
}

}  // namespace cupola
