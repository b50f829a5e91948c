// A traced launch as bytes, which XLA keeps in its program and hands back at each call.

#include <algorithm>
#include <cstring>
#include <deque>

#include "compiler/cache/record.hpp"
#include "cupola/launch/tracing.hpp"
#include "cupola/support/text.hpp"
#include "launch/module_state.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/traced_instance.hpp"

namespace cupola {
namespace {

using compiler::RecordReader;
using compiler::RecordWriter;

constexpr std::string_view kLaunchFormat = "cupola-launch-2";

/// A framework takes a call for a function from its inputs to its outputs, and may drop, repeat or move it.
void check_roles(const Signature& signature, std::span<const Argument> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    const auto refusal = [&](const char* why) { return concat(signature, ": argument ", i + 1, " ", why); };
    if (!argument.operand) continue;
    if (!dynamic_cast<const AbstractArray*>(argument.operand.array) || argument.is_strided) {
      throw TypeError(refusal("must be a number, a struct, or an array of the framework's own in C order"));
    }
    if (!argument.type.is_known() || argument.type.bits % 8 != 0) {
      throw TypeError(refusal("has a type of element that no kernel takes"));
    }
    const auto access = signature.parameters()[i].access;
    if (argument.operand.is_read_only && access == Parameter::Access::write) {
      throw ValueError(refusal("is written, and an input never changes; give an output's shape and type, or alias it"));
    }
    if (!argument.operand.is_read_only && access == Parameter::Access::read) {
      throw ValueError(refusal("is given as an output, and the kernel never writes it"));
    }
  }
}

void write_argument(RecordWriter& writer, const Argument& argument) {
  writer.number(std::uint8_t(argument.kind)).number(std::bit_cast<std::uint32_t>(argument.type));
  writer.number(argument.is_unchecked).number(argument.is_array());
  if (argument.is_array()) {
    writer.number(argument.operand.is_read_only).number(argument.axes.rank);
    for (int axis = 0; axis < argument.axes.rank; ++axis) writer.number(argument.axes.shape[axis]);
    return;
  }
  switch (argument.kind) {
    case Argument::Kind::boolean:
    case Argument::Kind::integer: writer.number(argument.integer).number(argument.integer >> 64); break;
    case Argument::Kind::real:
    case Argument::Kind::complex:
      writer.number(std::bit_cast<std::uint64_t>(argument.number.real));
      writer.number(std::bit_cast<std::uint64_t>(argument.number.imag));
      break;
    case Argument::Kind::pointer: writer.number(argument.address); break;
    case Argument::Kind::bytes: writer.text({static_cast<const char*>(argument.bytes.data), argument.bytes.size});
  }
}

/// The arguments of a record, with the memory that its arrays have now.
class RecordedArguments {
 public:
  RecordedArguments(RecordReader& reader, std::span<const RecordedArray> inputs, std::span<const RecordedArray> outputs)
      : reader_(reader), inputs_(inputs), outputs_(outputs) {
    for (auto count = reader.number(); count > 0; --count) values.push_back(read());
  }

  std::vector<Argument> values;

 private:
  Argument read() {
    const auto kind = static_cast<Argument::Kind>(reader_.number());
    const auto type = std::bit_cast<DType>(static_cast<std::uint32_t>(reader_.number()));
    const bool is_unchecked = reader_.number() != 0;
    Argument argument = reader_.number() != 0 ? read_array(type) : read_value(kind, type);
    argument.kind = kind;
    argument.is_unchecked = is_unchecked;
    return argument;
  }

  Argument read_array(DType type) {
    const bool is_input = reader_.number() != 0;
    std::vector<std::int64_t> shape;
    for (auto rank = reader_.number(); rank > 0; --rank) shape.push_back(static_cast<std::int64_t>(reader_.number()));
    std::span<const RecordedArray>& rest = is_input ? inputs_ : outputs_;
    if (rest.empty() || !std::ranges::equal(rest[0].shape, shape)) {
      throw ValueError("a launch was given other arrays than it was traced with");
    }
    Argument argument =
        to_argument(arrays_.emplace_back(type, std::move(shape), std::vector<std::int64_t>(), is_input));
    argument.address = rest[0].address;
    rest = rest.subspan(1);
    return argument;
  }

  Argument read_value(Argument::Kind kind, DType type) {
    if (kind == Argument::Kind::bytes) {
      const std::string& bytes = structs_.emplace_back(reader_.text());
      return Argument::of_bytes(bytes.data(), bytes.size(), type);
    }
    const std::uint64_t first = reader_.number();
    if (kind == Argument::Kind::pointer) return Argument::of_pointer(first, type);
    const std::uint64_t second = reader_.number();
    if (kind == Argument::Kind::real || kind == Argument::Kind::complex) {
      return Argument::of_complex(std::bit_cast<double>(first), std::bit_cast<double>(second), type);
    }
    return Argument::of_integer(Int128{static_cast<std::int64_t>(second)} << 64 | first, type);
  }

  RecordReader& reader_;
  std::span<const RecordedArray> inputs_;
  std::span<const RecordedArray> outputs_;
  std::deque<AbstractArray> arrays_;
  std::deque<std::string> structs_;
};

void write_sizes(RecordWriter& writer, const WorkSize& size) {
  for (const std::uint64_t each : size.threads) writer.number(each);
}

void write_sizes(RecordWriter& writer, const Dim3& size) { write_sizes(writer, WorkSize(size.x, size.y, size.z)); }

template <class Size>
Size read_sizes(RecordReader& reader) {
  return {reader.number(), reader.number(), reader.number()};
}

/// The window is left out: it names addresses, which are others when the launch runs.
auto hints_of(auto& config) {
  return std::tie(config.preferred_cluster, config.mem_sync_domain, config.mem_sync_domain_map,
                  config.preferred_shared_memory_carveout, config.portable_cluster_size_mode,
                  config.shared_memory_mode);
}

void write_hints(RecordWriter& writer, const LaunchConfig& config) {
  const auto write = [&](const auto& hint) {
    writer.text(hint ? std::string_view(reinterpret_cast<const char*>(&*hint), sizeof *hint) : "");
  };
  std::apply([&](const auto&... hints) { (write(hints), ...); }, hints_of(config));
  writer.number(config.nvlink_util_centric_scheduling);
}

void read_hints(RecordReader& reader, LaunchConfig& config) {
  const auto read = [&]<class T>(std::optional<T>& hint) {
    if (const std::string bytes(reader.text()); bytes.size() == sizeof(T))
      std::memcpy(static_cast<void*>(&hint.emplace()), bytes.data(), sizeof(T));
  };
  std::apply([&](auto&... hints) { (read(hints), ...); }, hints_of(config));
  config.nvlink_util_centric_scheduling = reader.number() != 0;
}

}  // namespace

std::string record_launch(const std::string& key, const LaunchConfig& config, const std::optional<WorkSize>& over,
                          std::span<const Argument> arguments, const Device& device) {
  const StreamRef target = default_stream_of(device);
  const Kernel& kernel = instance_for(registered_kernel(key), arguments, target);
  const Signature& signature = kernel.signature(target.context);
  check_argument_count(signature, arguments.size());
  check_roles(signature, arguments);
  if (has_results(config)) throw ValueError("a traced launch cannot have an event or a device_updatable_node");
  const PreparedLaunch checked(target, config, kernel, arguments);
  if (const std::string why = trace_effects(kernel, arguments, device).unseen_memory; !why.empty())
    throw ValueError(why);

  RecordWriter writer;
  writer.text(kLaunchFormat).text(key).number(config.shmem_size).number(config.is_cooperative);
  writer.number(config.programmatic_stream_serialization).number(static_cast<unsigned>(config.priority));
  const auto policy = config.cluster_scheduling_policy_preference;
  writer.number(policy ? static_cast<unsigned>(*policy) + 1 : 0);
  write_hints(writer, config);
  write_sizes(writer, config.grid);
  write_sizes(writer, config.block);
  writer.number(config.cluster.has_value());
  if (config.cluster) write_sizes(writer, *config.cluster);
  writer.number(over.has_value());
  if (over) write_sizes(writer, *over);
  writer.number(arguments.size());
  for (const Argument& argument : arguments) write_argument(writer, argument);
  return writer.bytes();
}

void launch_recorded(std::string_view record, const StreamRef& stream, std::span<const RecordedArray> inputs,
                     std::span<const RecordedArray> outputs) {
  RecordReader reader(record);
  if (reader.text() != kLaunchFormat)
    throw ValueError("another version of Cupola recorded this launch; trace it again");
  const RegisteredKernel& all = registered_kernel(reader.text());
  LaunchConfig config;
  config.shmem_size = reader.number();
  config.is_cooperative = reader.number() != 0;
  config.programmatic_stream_serialization = reader.number() != 0;
  config.priority = static_cast<int>(reader.number());
  if (const auto policy = reader.number())
    config.cluster_scheduling_policy_preference = ClusterSchedulingPolicy(policy - 1);
  read_hints(reader, config);
  config.grid = read_sizes<Dim3>(reader);
  config.block = read_sizes<Dim3>(reader);
  if (reader.number() != 0) config.cluster = read_sizes<Dim3>(reader);
  std::optional<WorkSize> over;
  if (reader.number() != 0) over = read_sizes<WorkSize>(reader);
  RecordedArguments arguments(reader, inputs, outputs);

  const Kernel& kernel = instance_for(all, arguments.values, stream);
  for (Argument& argument : arguments.values) argument.operand = {};
  over ? launch_over_with(stream, stream, *over, kernel, arguments.values, config.shmem_size)
       : launch_with(stream, config, kernel, arguments.values);
}

}  // namespace cupola
