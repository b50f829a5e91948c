#include "cupola/io/support.hpp"

#include "api/cufile.hpp"
#include "cupola/io/file.hpp"
#include "cupola/support/text.hpp"
#include "io/cufile/configuration.hpp"
#include "io/file_state.hpp"
#include "scratch.hpp"
#include "testing.hpp"

namespace cupola::io {
namespace {

using Mode = Support::Mode;

StorageFacts machine_with(const std::string& gpu, bool integrated = false) {
  return {
      .gpu = StorageFacts::Gpu{.name = gpu, .integrated = integrated}, .installed = true, .version = Version{1, 17}};
}

StorageFacts integrated(const std::string& gpu, Version compute_capability) {
  StorageFacts facts = machine_with(gpu, true);
  facts.gpu->compute_capability = compute_capability;
  return facts;
}

StorageFacts with_nvidia_fs(StorageFacts facts) {
  facts.nvidia_fs = facts.nvidia_fs_devices = true;
  return facts;
}

/// "<mode>: <reason>", with "(never open)" where that applies.
std::string verdict(const StorageFacts& facts) {
  const Support result = support(facts);
  return concat(describe(result.mode), result.safe_to_open ? "" : " (never open)", ": ", result.reason);
}

TEST(Support, ADiscreteGpuIsDirectOnlyWithNvidiaFs) {
  StorageFacts facts = machine_with("NVIDIA H100");
  EXPECT_EQ(verdict(facts), "compatibility: the nvidia-fs module is not loaded");
  facts.nvidia_fs = true;
  EXPECT_EQ(verdict(facts), "compatibility: the nvidia-fs module is loaded, but /dev/nvidia-fs0 is missing");
  facts.nvidia_fs_devices = true;
  EXPECT_EQ(verdict(facts), "direct: the nvidia-fs module is loaded");
  facts.gpu->gpu_direct = false;
  EXPECT_EQ(verdict(facts), "compatibility: other devices cannot reach the memory of NVIDIA H100");
  facts.forced_compatibility = true;
  EXPECT_EQ(verdict(facts), "compatibility: cuFile's configuration forces it");
}

TEST(Support, PeerToPeerDmaNeedsNoModule) {
  StorageFacts facts = machine_with("NVIDIA H100");
  facts.p2pdma = true;
  EXPECT_EQ(support(facts).mode, Mode::direct);
  facts.p2pdma_storage = false;
  EXPECT_THAT(verdict(facts), AllOf(StartsWith("compatibility: use_pci_p2pdma is set"), HasSubstr("block.nvme")));
  facts.version = Version{1, 15};
  EXPECT_EQ(support(facts).mode, Mode::direct);
}

TEST(Support, OrinIsUnsupportedHoweverItIsRecognised) {
  const std::string expected = "unsupported (never open): cuFile does not run on Jetson Orin";
  // A container hides /etc/nv_tegra_release.
  EXPECT_EQ(verdict(with_nvidia_fs(integrated("Orin", {8, 7}))), expected);
  EXPECT_EQ(verdict(integrated("NVIDIA Graphics Device", {8, 7})), expected);
  StorageFacts facts{.platform = {.tegra = true, .board = "NVIDIA Jetson AGX Orin Developer Kit"}, .installed = true};
  EXPECT_EQ(verdict(facts), expected);
}

TEST(Support, ThorWorksFromVersion116) {
  StorageFacts facts = integrated("NVIDIA Tegra", {11, 0});
  facts.version = Version{1, 15, 1};
  EXPECT_EQ(verdict(facts), "unsupported (never open): Jetson Thor needs cuFile 1.16 or later, and this one is 1.15.1");
  facts.version.reset();
  EXPECT_THAT(verdict(facts), HasSubstr("of an unknown version"));
  facts.version = Version{1, 16};
  EXPECT_EQ(support(facts).mode, Mode::compatibility);
  facts.gpu->name = "NVIDIA Thor";
  facts.platform.tegra = true;
  EXPECT_EQ(support(facts).mode, Mode::compatibility);
}

TEST(Support, AnUnknownTegraIsNotTried) {
  StorageFacts facts = integrated("Xavier", {7, 2});
  EXPECT_THAT(verdict(facts), StartsWith("unsupported (never open): cuFile is not known to run on this Tegra"));
  facts = integrated("NVIDIA Next", {13, 0});
  facts.platform.tegra = true;
  EXPECT_FALSE(support(facts).safe_to_open);
}

TEST(Support, ABarOfZeroNeverDecides) {
  const Support gb10 = support(integrated("NVIDIA GB10", {12, 1}));
  EXPECT_EQ(gb10.mode, Mode::compatibility);
  EXPECT_THAT(gb10.bar, StartsWith("0, which is normal"));

  const Support gh200 = support(with_nvidia_fs(machine_with("NVIDIA GH200 480GB")));
  EXPECT_EQ(gh200.mode, Mode::direct);
  EXPECT_THAT(gh200.bar, HasSubstr("does not rule out direct storage"));

  EXPECT_THAT(support(machine_with("NVIDIA GB10", false)).bar, Not(HasSubstr("integrated")));
  EXPECT_THAT(support(machine_with("NVIDIA H100", true)).bar, HasSubstr("integrated"));
}

TEST(Support, SystemsThatCuFileFailsOn) {
  const StorageFacts good = with_nvidia_fs(machine_with("NVIDIA H100"));
  StorageFacts facts = good;
  facts.platform.wsl = true;
  EXPECT_EQ(verdict(facts), "unsupported (never open): cuFile does not run under WSL");
  facts = good;
  facts.proc_modules = false;
  EXPECT_THAT(verdict(facts), StartsWith("unsupported (never open): this kernel has no /proc/modules"));
  facts = good;
  facts.installed = false;
  EXPECT_THAT(verdict(facts), HasSubstr("nvidia-cufile"));
  facts = good;
  facts.gpu.reset();
  EXPECT_EQ(verdict(facts), "unsupported: there is no GPU");
  facts = good;
  facts.udev = false;
  facts.platform.container = true;
  EXPECT_THAT(verdict(facts), AllOf(StartsWith("unsupported: there is no /run/udev"), HasSubstr("tmpfs works"),
                                    HasSubstr("-v /run/udev:/run/udev:ro")));
  facts.version = Version{1, 15};
  EXPECT_THAT(verdict(facts), Not(HasSubstr("tmpfs")));
}

TEST(Support, OnlyStorageWithADirectPathGoesToCuFile) {
  constexpr long kExt4 = 0xEF53;
  constexpr long kTmpfs = 0x01021994;
  const Support direct = support(with_nvidia_fs(machine_with("NVIDIA H100")));
  EXPECT_EQ(why_not_direct(direct, kExt4), "");
  EXPECT_THAT(why_not_direct(direct, kTmpfs), HasSubstr("file system"));
  EXPECT_EQ(why_not_direct(support(machine_with("NVIDIA H100")), kExt4), "the nvidia-fs module is not loaded");
}

using Facts = FakeDriverTest;

TEST_F(Facts, AreReadFromTheSystemAndTheDriver) {
  const Scratch system;
  StorageFacts facts = StorageFacts::read_machine(0, system.root());
  EXPECT_FALSE(facts.proc_modules || facts.udev || facts.nvidia_fs || facts.nvidia_fs_devices);
  EXPECT_EQ(facts.gpu->bar_size, 0U);

  for (const char* name : {"proc/modules", "run/udev/data/b8:0", "proc/driver/nvidia-fs/devcount", "dev/nvidia-fs0"}) {
    system.put(name, "");
  }
  system.put("sys/bus/pci/devices/" + Device(0).pci_bus_id() + "/resource",
             "0x00000000fa000000 0x00000000faffffff 0x0000000000040200\n"
             "0x0000022000000000 0x0000023fffffffff 0x000000000014220c\n"
             "0x0000000000000000 0x0000000000000000 0x0000000000000000\n");
  facts = StorageFacts::read_machine(0, system.root());
  EXPECT_TRUE(facts.proc_modules && facts.udev && facts.nvidia_fs && facts.nvidia_fs_devices);
  EXPECT_EQ(facts.gpu->bar_size, std::uint64_t{128} << 30);

  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_INTEGRATED, 1);
  EXPECT_TRUE(StorageFacts::read_machine(0, system.root()).gpu->integrated);
  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8);
  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 7);
  EXPECT_EQ(support(StorageFacts::read_machine(0, system.root())).reason, "cuFile does not run on Jetson Orin");
  // It needs no cuFile, which may be unsafe to open on such a machine.
  EXPECT_EQ(cufile::bar_size(0), 0U);
}

TEST(CuFileStatus, EachFormOfFailureGivesItsCode) {
  EXPECT_EQ(api::cufile_failure(-1, ENOSPC), ENOSPC);
  EXPECT_EQ(api::cufile_failure(-1, 5027), 5027);
  EXPECT_EQ(api::cufile_failure(-5022, ENOENT), 5022);
  EXPECT_EQ(api::cufile_failure(-1, 0), EIO);
}

TEST(CuFileStatus, TheDriversCodeCountsOnlyBesideADriverError) {
  EXPECT_TRUE((CUfileError_t{CU_FILE_SUCCESS, CUDA_ERROR_NOT_SUPPORTED} == CUfileError_t{}));
  const auto text = [](CUfileOpError code) {
    return message_of<CudaError>([&] { api::throw_status(CUfileError_t{code, CUDA_ERROR_ILLEGAL_ADDRESS}, "call"); });
  };
  EXPECT_THAT(text(CU_FILE_CUDA_DRIVER_ERROR), HasSubstr("the driver gave CUDA_ERROR_ILLEGAL_ADDRESS"));
  EXPECT_EQ(text(CU_FILE_INVALID_VALUE), "CU_FILE_INVALID_VALUE: call: an argument is not valid");
}

TEST(CuFileConfiguration, TheEnvironmentOutranksTheUsersFileWhichOutranksTheSystems) {
  const Scratch scratch;
  const auto file = scratch.put("cufile.json", R"({ // "per_buffer_cache_size_kb": 0,
    "logging": {"dir": "/var//log"}, /* "execution": 5, */
    "properties": {"per_buffer_cache_size_kb": 2048, "io_batchsize": 7, "use_pci_p2pdma": true}})");
  setenv("CUFILE_ENV_PATH_JSON", file.c_str(), 1);
  setenv("CUFILE_PER_BUFFER_CACHE_SIZE", "512", 1);
  const auto system = scratch.put("system.json", R"({"properties": {"io_batchsize": 9, "max_direct_io_size_kb": 64}})");
  const auto configuration = cufile::Configuration::read(system.c_str());
  scratch.put("system.json", R"({"properties": {"per_buffer_cache_size_kb": 0}})");
  EXPECT_ERROR(cufile::Configuration::read(system.c_str()), ValueError, "system.json must be a multiple of 64");
  setenv("CUFILE_PER_BUFFER_CACHE_SIZE", "0", 1);
  EXPECT_ERROR(cufile::Configuration::read(), ValueError,
               "CUFILE_PER_BUFFER_CACHE_SIZE must be a multiple of 64 from 64 to 16384, not 0");
  unsetenv("CUFILE_ENV_PATH_JSON");
  unsetenv("CUFILE_PER_BUFFER_CACHE_SIZE");

  EXPECT_EQ(std::get<std::uint64_t>(*configuration.find("per_buffer_cache_size_kb")), 512U);
  EXPECT_EQ(std::get<std::uint64_t>(*configuration.find("io_batchsize")), 7U);
  EXPECT_EQ(std::get<std::string>(*configuration.find("log_dir")), "/var//log");
  EXPECT_EQ(std::get<std::uint64_t>(*configuration.find("max_direct_io_size_kb")), 64U);
  EXPECT_TRUE(configuration.flag("use_pci_p2pdma"));
}

TEST(CuFileConfiguration, ValuesAreReadAsCuFileReadsThem) {
  const Scratch scratch;
  const auto read = [&](const std::string& text) {
    return cufile::Configuration::read(scratch.put("c", text).c_str());
  };
  for (const std::string number : {"0.0", "0", "1", "-0", "0e0"}) {
    EXPECT_ERROR(read(R"({"properties": {"use_pci_p2pdma": )" + number + "}}"), ValueError, "must be true or false");
  }
  EXPECT_EQ(std::get<std::uint64_t>(*read(R"({"properties": {"io_batchsize": 70.00}} x)").find("io_batchsize")), 70U);
  EXPECT_ERROR(read(R"({"fs": {"nfs": {"use_pci_p2pdma": 0.0}}})"), ValueError, "fs.nfs.use_pci_p2pdma in ");
  EXPECT_TRUE(read(R"({"block": {"nvme": {"use_pci_p2pdma": true}}})").has_p2pdma_storage);
  EXPECT_FALSE(
      read(R"({"properties": {"use_pci_p2pdma": true}, "fs": {"nfs": {"use_pci_p2pdma": false}}})").has_p2pdma_storage);
}

TEST(Backend, IsParsedFromItsName) {
  for (const Backend backend : {Backend::automatic, Backend::cufile, Backend::ring})
    EXPECT_EQ(parse_backend(describe(backend)), backend);
  EXPECT_ERROR(parse_backend("Ring"), ValueError, "not \"Ring\"");
}

}  // namespace
}  // namespace cupola::io
