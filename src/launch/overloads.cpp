#include "launch/overloads.hpp"

#include <algorithm>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "launch/encode.hpp"
#include "launch/view_parameter.hpp"

namespace cupola {
namespace {

using Given = Argument::Kind;
using Wanted = Parameter::Kind;

/// 0 for the very type, and more for each step away from it.
int distance(const Parameter& parameter, const Argument& argument) {
  const DType wanted = parameter.type;
  if (argument.kind == Given::pointer) {
    if (parameter.kind != Wanted::pointer && parameter.kind != Wanted::view) return 8;
    const bool takes_any_strides = parameter.view && parameter.view->layout == ViewType::Layout::stride;
    if (!argument.type.is_known()) return takes_any_strides;
    const bool is_bytes = argument.type == dtype_of<std::uint8_t>() && parameter.spelling.starts_with("unsigned char");
    const bool is_exact = is_bytes || (argument.type == wanted && parameter.lanes == 1);
    return (is_exact ? 0 : wanted.is_known() ? 2 : 4) + takes_any_strides;
  }
  if (argument.kind == Given::bytes) return parameter.kind == Wanted::aggregate ? 0 : 1;
  if (parameter.kind != Wanted::number && parameter.kind != Wanted::word) return 8;
  if (argument.type == wanted) return 0;
  const bool is_real = wanted.kind == DType::floating || wanted.kind == DType::bfloat;
  const bool is_same_kind = argument.kind == Given::integer ? wanted.is_integer()
                            : argument.kind == Given::real  ? is_real
                                                            : wanted.kind == DType::complex;
  return is_same_kind ? 1 : wanted.is_integer() ? 2 : is_real ? 3 : 4;
}

/// Throws unless the types and layouts suit. What is wrong only with a value is left for the launch to refuse, since
/// the choice holds for all arguments of these types.
std::vector<int> distances(const Signature& signature, std::span<const Argument> arguments, const StreamRef& target) {
  check_argument_count(signature, arguments.size());
  std::vector<int> result;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Parameter& parameter = signature.parameters()[index];
    Argument plain = arguments[index];
    if (plain.operand.is_read_only && parameter.access == Parameter::Access::write) {
      throw ValueError(concat(signature, " writes argument ", index + 1, ", which is read-only"));
    }
    if (plain.kind == Given::pointer) plain.device = Argument::kAnywhere;
    if (plain.kind == Given::pointer && plain.is_array()) plain.address = 0;
    // No number but 0 is an address here, so that `k(int)` and `k(int*)` are told apart by type.
    if (plain.kind == Given::integer) plain.integer = 0;
    std::vector<Slot> slots(slots_for(parameter));
    try {
      check_and_convert(signature, index, plain, target, slots[0]);
    } catch (const OverflowError&) {  // NOLINT(bugprone-empty-catch)
    }
    // As in C++, adding const is a step too, though the smallest.
    const bool adds_const = parameter.spelling.find(" const") != std::string::npos && !plain.operand.is_read_only;
    result.push_back(2 * distance(parameter, plain) + (plain.is_array() && adds_const));
  }
  return result;
}

struct Viable {
  Kernel kernel;
  std::vector<int> distances;

  bool is_template() const { return kernel.name().ends_with('>'); }
  /// As in C++, a plain kernel wins a tie with an instance of a template.
  bool beats(const Viable& other) const {
    if (!std::ranges::equal(distances, other.distances, std::less_equal())) return false;
    return distances != other.distances || (!is_template() && other.is_template());
  }
};

}  // namespace

bool is_particular_about_shapes(const Kernel& kernel) {
  return std::ranges::any_of(kernel.signature().parameters(), [](const Parameter& parameter) {
    if (!parameter.view) return false;
    const ViewType& view = *parameter.view;
    return view.layout == ViewType::Layout::left || view.index.bits < 64 || !parameter.type.is_known() ||
           parameter.lanes > 1 || std::ranges::count(view.extents, ViewType::kDynamic) != std::ssize(view.extents);
  });
}

Kernel best_overload(const std::string& name, std::span<const Kernel> kernels, std::span<const Argument> arguments,
                     const StreamRef& target, std::vector<std::string> refusals) {
  std::vector<Viable> viable;
  for (const Kernel& kernel : kernels) {
    try {
      viable.push_back({kernel, distances(kernel.signature(), arguments, target)});
    } catch (const TypeError& error) {
      refusals.emplace_back(error.what());
    } catch (const ValueError& error) {
      refusals.emplace_back(error.what());
    }
  }
  std::ranges::sort(refusals);
  if (viable.empty()) throw TypeError(concat("no ", name, " takes these arguments:\n  ", join(refusals, "\n  ", 20)));
  std::vector<Kernel> best;
  std::vector<std::string> signatures;
  for (const Viable& one : viable) {
    if (std::ranges::any_of(viable, [&](const Viable& other) { return other.beats(one); })) continue;
    best.push_back(one.kernel);
    signatures.push_back(one.kernel.signature().string());
  }
  if (best.size() == 1) return best[0];
  std::ranges::sort(signatures);
  throw TypeError(concat("the launch of ", name, " is ambiguous; give its numbers types, or name one of:\n  ",
                         join(signatures, "\n  ", 20)));
}

}  // namespace cupola
