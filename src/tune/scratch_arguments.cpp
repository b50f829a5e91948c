#include "tune/scratch_arguments.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_variables.hpp"

namespace cupola {
namespace {

/// A copy lies as its array does within blocks of this size, so that it is as well aligned and as fast.
constexpr std::size_t kAlignment = 256;

std::vector<Overlap> groups_with_writes(std::span<const Argument> given, const std::vector<bool>& is_written) {
  std::vector<Overlap> groups = find_overlaps(given);
  std::vector<bool> is_grouped(given.size());
  for (const Overlap& group : groups) {
    for (const std::size_t index : group.members) is_grouped[index] = true;
  }
  for (std::size_t index = 0; index < given.size(); ++index) {
    const Argument& argument = given[index];
    if (!is_written[index] || is_grouped[index]) continue;
    if (argument.axes.rank < 0 && argument.axes.count == 0 && argument.address != 0) {
      throw ValueError(concat("argument ", index + 1, " is written, and tuning needs its size"));
    }
    if (argument.axes.count > 0) groups.push_back({AddressRange::of(argument), {index}});
  }
  std::erase_if(groups, [&](const Overlap& group) {
    return std::ranges::none_of(group.members, [&](std::size_t index) { return is_written[index]; });
  });
  return groups;
}

}  // namespace

ScratchArguments::ScratchArguments(std::span<const Argument> given, const std::vector<bool>& is_written,
                                   const Kernel& kernel, Stream stream)
    : stream_(std::move(stream)), values_(given.begin(), given.end()), is_written_(is_written) {
  const StreamRef where = stream_.ref();
  const std::span parameters = kernel.signature(where.context).parameters();
  parameters_.assign(parameters.begin(), parameters.end());
  for (const auto& [range, members] : groups_with_writes(given, is_written)) {
    const std::size_t size = range.end - range.begin, lead = range.begin % kAlignment;
    const Buffer& copy =
        arrays_.emplace_back(Copy{allocate(lead + size, stream_).slice(lead, size), Buffer::borrow(range.begin, size)})
            .changing;
    for (const std::size_t index : members) {
      Argument& argument = values_[index];
      argument.address += copy.handle() - range.begin;
      argument.device = where.device;
      argument.operand = {.buffer = &copy.share(), .is_read_only = argument.operand.is_read_only};
    }
  }
  ModuleVariables* variables = kernel.share()->variables;
  if (!variables) return;
  for (const auto& [key, variable] : variables->writable()) {
    if (variable.is_constant) continue;
    const StridedMemoryView view = variables->view(key, where);
    const Buffer original = allocate(view.buffer().size(), stream_);
    original.copy_from(view.buffer(), stream_);
    variables_.push_back({{view.buffer(), original}, key, view.dtype()});
  }
}

ScratchArguments::~ScratchArguments() {
  try {
    for (const Variable& each : variables_) each.memory.changing.copy_from(each.memory.original, stream_);
    stream_.sync();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the context is lost, or an error is on its way up
  }
}

void ScratchArguments::reset() const {
  for (const auto& [changing, original] : arrays_) changing.copy_from(original, stream_);
  for (const Variable& each : variables_) each.memory.changing.copy_from(each.memory.original, stream_);
}

Buffer ScratchArguments::memory_of(std::size_t index) const {
  const Buffer whole(*values_[index].operand.buffer);
  const AddressRange range = AddressRange::of(values_[index]);
  return whole.slice(range.begin - whole.handle(), range.end - range.begin);
}

void ScratchArguments::overwrite(std::size_t index, std::uint8_t value) const { memory_of(index).fill(value, stream_); }

std::vector<std::pair<std::size_t, HostArray>> ScratchArguments::outputs() const {
  std::vector<std::pair<std::size_t, HostArray>> all;
  for (std::size_t index = 0; index < values_.size(); ++index) {
    const Argument& argument = values_[index];
    if (!is_written_[index]) continue;
    if (argument.axes.count == 0) {
      all.emplace_back(index, HostArray{argument.type, 1});
      continue;
    }
    // Everything between its first byte and its last comes in one copy, whatever the strides.
    const Buffer memory = memory_of(index);
    std::vector<std::byte> bytes(memory.size());
    memory.copy_to(bytes, stream_);
    const Buffer on_host = Buffer::borrow_host(bytes);
    HostArray array = HostArray::of(
        StridedMemoryView::at(on_host, on_host.handle() + (argument.address - memory.handle()), layout_of(argument)));
    array.dtype = argument.type.is_known() ? argument.type : parameters_[index].type;
    all.emplace_back(index, std::move(array));
  }
  return all;
}

std::map<std::string, HostArray> ScratchArguments::variables() const {
  std::map<std::string, HostArray> all;
  for (const auto& [memory, key, dtype] : variables_) {
    std::string bytes(memory.changing.size(), '\0');
    memory.changing.copy_to(std::as_writable_bytes(std::span(bytes)), stream_);
    all.emplace(key, HostArray{dtype, dtype.is_known() ? dtype.size() : 1, std::move(bytes)});
  }
  return all;
}

}  // namespace cupola
