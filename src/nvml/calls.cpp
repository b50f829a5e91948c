#include "nvml/calls.hpp"

#include <unistd.h>

#include <charconv>

#include "cupola/support/text.hpp"

namespace cupola::system {
namespace {

std::vector<int> to_numbers(const std::string& version) {
  std::vector<int> numbers;
  for (const std::string_view part : split(version, '.')) {
    std::from_chars(part.data(), part.data() + part.size(), numbers.emplace_back());
  }
  return numbers;
}

}  // namespace

void start_nvml() {
  // Unlike CUDA, NVML can start again in a forked child. Starts are counted, so a race does no harm.
  static std::atomic<pid_t> started_in;
  if (started_in == getpid()) return;
  api::nvmlInit_v2();
  started_in = getpid();
}

std::vector<Device> to_devices(const std::vector<nvmlDevice_t>& handles) {
  std::vector<Device> devices;
  devices.reserve(handles.size());
  for (nvmlDevice_t handle : handles) devices.push_back(Device::borrow(handle));
  return devices;
}

void check_part(const char* part, int index, unsigned count) {
  if (index < 0 || static_cast<unsigned>(index) >= count) {
    throw ValueError(concat(part, " index ", index, " is out of range: this GPU has ", count));
  }
}

std::vector<int> kernel_driver_version() { return to_numbers(read_text(api::nvmlSystemGetDriverVersion)); }

std::vector<int> nvml_version() { return to_numbers(read_text(api::nvmlSystemGetNVMLVersion)); }

std::string driver_branch() {
  nvmlSystemDriverBranchInfo_t info{nvmlSystemDriverBranchInfo_v1};
  call(api::nvmlSystemGetDriverBranch, &info, sizeof info.branch);
  return info.branch;
}

std::string process_name(unsigned pid) { return read_text(api::nvmlSystemGetProcessName, pid); }

}  // namespace cupola::system
