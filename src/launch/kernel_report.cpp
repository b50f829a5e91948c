#include "cupola/launch/kernel_report.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/backends/assembler_log.hpp"
#include "compiler/backends/disassembler.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/image/object_code.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/launch/kernel_attributes.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_state.hpp"
#include "launch/static_occupancy.hpp"
#include "ptx/syntax.hpp"
#include "support/declaration.hpp"

namespace cupola {
namespace {

constexpr int kReportedBlock = 256;

/// A kernel in the PTX of its source.
struct KernelPtx {
  /// Without the other kernels' bodies.
  std::string text;
  /// From its __launch_bounds__.
  int most_threads = kReportedBlock;
};

std::optional<KernelPtx> find_in_ptx(std::string_view text, const std::string& symbol) {
  text = text.substr(0, text.find('\0'));
  // The symbols of anonymous namespaces differ between compiles.
  const std::string wanted = compiler::unique_name(symbol);
  std::optional<KernelPtx> found;
  std::string kept;
  std::size_t copied = 0;
  for (const ptx::syntax::Function& function : ptx::syntax::parse(text).functions) {
    if (!function.is_kernel || !function.has_body()) continue;
    if (compiler::unique_name(std::string(function.name)) != wanted) {
      const std::size_t start = text.rfind('\n', function.name.data() - text.data()) + 1;
      kept += text.substr(copied, start - std::min(start, copied));
      copied = function.body.text.data() + function.body.text.size() - text.data();
      continue;
    }
    found.emplace();
    for (const auto& [directive, sizes] : function.directives) {
      if (directive != "maxntid" && directive != "reqntid") continue;
      found->most_threads = 1;
      for (const std::uint32_t size : sizes) found->most_threads *= static_cast<int>(size);
    }
  }
  if (found) found->text = kept.append(text.substr(copied));
  return found;
}

KernelPtx find_in_parts(const std::vector<ObjectCode>& parts, const std::string& symbol) {
  for (const ObjectCode& part : parts) {
    for (const compiler::PtxSource& source : compiler::find_ptx(part.image())) {
      if (std::optional<KernelPtx> found = find_in_ptx(source.text, symbol)) return std::move(*found);
    }
  }
  return {};
}

void take_log(KernelReport& report, const ObjectCode& code, const std::string& symbol, bool takes_all) {
  const compiler::ResourceUse use = compiler::read_assembler_log(code.info().log, symbol);
  report.spill_stores = use.spill_stores;
  report.spill_loads = use.spill_loads;
  if (!takes_all || !use.registers) return;
  report.registers = *use.registers;
  report.local_memory = use.stack.value_or(0);
  report.shared_memory = use.shared_memory.value_or(0);
}

std::string declared_signature(const ObjectCode& code, const std::string& symbol) {
  KernelTypes types = code.kernel_types(symbol);
  if (types.declaration.empty()) types.declaration = demangle(symbol);
  std::vector<Parameter> layout(types.ptx.size());
  std::ranges::transform(types.ptx, layout.begin(), [](const std::string& type) {
    return Parameter{.size = ptx::syntax::size_of_described(type)};
  });
  return Signature(source_name(symbol), std::move(layout), types).string();
}

const ObjectCode& code_of(const Kernel& kernel) {
  if (const std::optional<ObjectCode>& code = kernel.code(); code && !code->code().empty()) return *code;
  throw StateError(concat("another library loaded ", kernel.name(), ", so Cupola does not have its code"));
}

}  // namespace

std::vector<std::pair<std::string, std::string>> KernelReport::rows() const {
  const std::string spills = !spill_stores || !spill_loads ? "not known"
                             : *spill_stores + *spill_loads == 0
                                 ? "none"
                                 : concat(*spill_stores, " bytes stored, ", *spill_loads, " bytes loaded");
  const std::string share =
      occupancy ? concat(std::lround(*occupancy * 100), "% with blocks of ", block_size, " threads") : "not known";
  return {{"architecture", architecture},
          {"registers", concat(registers)},
          {"spills", spills},
          {"local memory", format_bytes(local_memory)},
          {"shared memory", format_bytes(shared_memory)},
          {"occupancy", share}};
}

std::string KernelReport::string() const {
  std::string text = signature;
  for (auto [label, value] : rows()) {
    label.resize(15, ' ');
    text += concat("\n  ", label, value);
  }
  return text;
}

KernelReport report(const Kernel& kernel, const Device& device) {
  const KernelAttributes attributes = KernelAttributes(kernel).on(device);
  KernelReport result{.signature = kernel.signature(device.context().handle()).string(),
                      .architecture = "sm_" + device.arch(),
                      .registers = attributes.num_regs(),
                      .local_memory = attributes.local_size_bytes(),
                      .shared_memory = attributes.shared_size_bytes(),
                      .block_size = std::min(kReportedBlock, attributes.max_threads_per_block())};
  if (const ModuleImage* image = kernel.share()->origin.image; image && image->target.is_default) {
    result.architecture = image->target.arch;
  }
  // The emulated GPU has no registers to count.
  if (const auto& code = kernel.code()) take_log(result, *code, kernel.share()->symbol, is_emulated());
  result.occupancy = static_occupancy(result);
  return result;
}

std::string ptx_of(const Kernel& kernel) {
  const KernelState& state = *kernel.share();
  std::vector<ObjectCode> parts{code_of(kernel)};
  if (const auto module = state.origin.module.lock()) {
    const auto& [build, target, names, earlier] = *state.origin.image;
    parts = build.parts.front().type() == CodeType::ptx ? build.parts : module->source.parts(target, names);
  }
  std::string text = find_in_parts(parts, state.symbol).text;
  if (!text.empty()) return text;
  throw StateError(concat(compiler::describe(code_of(kernel)), " holds no PTX for ", kernel.name(),
                          "; compile it to PTX, or take the kernel from a module of its source"));
}

std::string ptx_as_compiled(const Kernel& kernel) {
  const KernelState& state = *kernel.share();
  const auto module = state.origin.module.lock();
  if (!module || state.origin.image->build.pointers.empty()) return ptx_of(kernel);
  const ModuleImage& image = *state.origin.image;
  return find_in_parts(module->source.parts(image.target, image.names), state.symbol).text;
}

std::string sass_of(const Kernel& kernel, const Device& device) {
  const ObjectCode& code = code_of(kernel);
  const std::string& symbol = kernel.share()->symbol;
  if (code.type() == CodeType::cubin) return compiler::disassemble(code.image(), symbol);
  const auto number = static_cast<std::uint32_t>(std::stoi(device.arch()));
  std::optional<compiler::FatbinEntry> best;
  if (code.type() == CodeType::fatbin) {
    for (const compiler::FatbinEntry& entry : compiler::readable_entries(code.image())) {
      const bool runs = entry.architecture <= number && entry.architecture / 10 == number / 10;
      if (runs && compiler::is_binary(entry.image) && (!best || entry.architecture > best->architecture)) best = entry;
    }
  }
  if (best) return compiler::disassemble(best->image, symbol);
  return compiler::disassemble(Linker({code}, {.arch = "sm_" + device.arch()}).link().image(), symbol);
}

std::vector<InspectedKernel> inspect(const Module& module, const std::string& arch, bool with_sass) {
  const compiler::ModuleSource& source = module.share()->source;
  if (!source.has_cuda()) throw ValueError(concat(source.name(), " is not CUDA C++; inspect its source"));
  const compiler::BuildTarget target{arch.starts_with("compute_") ? "sm" + arch.substr(7) : arch};
  const ObjectCode code = source.build(target, source.instances()).code;
  const std::vector<ObjectCode> parts = source.parts(target, source.instances());
  std::vector<InspectedKernel> kernels;
  for (const std::string& symbol : code.kernels()) {
    KernelPtx ptx = find_in_parts(parts, symbol);
    // The device runtime has kernels of its own.
    if (ptx.text.empty()) continue;
    KernelReport report{.signature = declared_signature(code, symbol),
                        .architecture = target.arch,
                        .block_size = std::min(kReportedBlock, ptx.most_threads)};
    take_log(report, code, symbol, true);
    report.occupancy = static_occupancy(report);
    kernels.push_back(
        {std::move(report), std::move(ptx.text), with_sass ? compiler::disassemble(code.image(), symbol) : ""});
  }
  std::ranges::sort(kernels, {}, [](const InspectedKernel& kernel) { return kernel.report.signature; });
  return kernels;
}

}  // namespace cupola
