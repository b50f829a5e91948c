#include "cupola/system/diagnosis.hpp"

#include "pathfinder/tree.hpp"

namespace cupola {
namespace {

class Diagnosis : public TreeTest {
 protected:
  void give_gpu(const std::string& release, Version cuda, Version capability = {9, 0}) {
    driver(release);
    machine.driver_cuda = cuda;
    machine.gpus = {{"Test GPU", capability, std::uint64_t{80} << 30}};
  }
  /// "healthy" or "faulty", then each problem.
  std::string findings() const {
    const system::Diagnosis diagnosis = system::diagnose(machine, environment);
    std::string text = diagnosis.healthy() ? "healthy" : "faulty";
    for (const auto& problem : diagnosis.problems)
      text += concat("; ", describe(problem.severity), ": ", problem.string());
    return without_root(text);
  }

  system::MachineFacts machine;
};

TEST_F(Diagnosis, ASoundMachineHasNothingToReport) {
  give_gpu("580.65.06", {13, 0});
  install_wheels("site", {13, 0});
  machine.platform = {.machine = "x86_64", .wsl = true};
  EXPECT_EQ(findings(), "healthy");

  const system::Diagnosis diagnosis = system::diagnose(machine, environment);
  const std::string text = without_root(diagnosis.text({.width = 70}));
  for (const char* part : {"wsl            yes", "release        580.65.06", "root           site/nvidia/cu13",
                           "0: Test GPU, compute capability 9.0, 80.0 GiB", "site/nvidia/cu13/lib (site-packages)",
                           "nvrtc 13.0", "No faults found."}) {
    EXPECT_HAS(text, part);
  }
  for (const std::string_view line : split(text, '\n')) EXPECT_LE(line.size(), 70U) << line;
  EXPECT_EQ(text.find('\033'), std::string::npos);
  EXPECT_HAS(diagnosis.text({.color = true}), "\033[32mNo faults found.");
}

TEST_F(Diagnosis, AsJson) {
  give_gpu("580.65.06", {13, 0});
  install_wheels("site", {13, 0});
  machine.platform.board = "\"caf\xe9\"";
  const std::string json = system::diagnose(machine, environment).json();
  EXPECT_TRUE(json.starts_with("{\n  \"healthy\": true,\n  \"platform\": {"));
  for (const char* part : {R"("board": "\"caf\ufffd\"")", R"("kernel": null)", R"("wsl": false)",
                           R"("memory": 85899345920)", R"("found_via": "site-packages")", R"("problems": [])"}) {
    EXPECT_HAS(json, part);
  }
}

TEST(Kinds, AreFoundByName) {
  EXPECT_EQ(pathfinder::kind_named("static library"), pathfinder::Kind::static_library);
  EXPECT_ERROR(pathfinder::kind_named("static"), ValueError, "unknown kind of component: static");
}

TEST_F(Diagnosis, NoGpuIsNoFaultButNoToolkitIs) {
  EXPECT_HAS(findings(), "faulty; error: cannot find the nvrtc library");
  EXPECT_HAS(findings(), "pip install 'cupola[cu13]'");
  install("usr/local/cuda", {13, 0});
  EXPECT_HAS(findings(), "healthy; note: There is no NVIDIA driver");
  machine.platform.wsl = true;
  EXPECT_HAS(findings(), "install the NVIDIA driver on Windows");
}

TEST_F(Diagnosis, AContainerWithoutTheDriversLibraries) {
  install("usr/local/cuda", {13, 0});
  machine.platform = {.container = true, .kernel_driver = "580.65.06"};
  EXPECT_HAS(findings(), "faulty; error: NVIDIA's kernel module 580.65.06 is loaded");
  EXPECT_HAS(findings(), "--gpus all");
}

TEST_F(Diagnosis, ADriverThatDoesNotStart) {
  install("usr/local/cuda", {13, 0});
  driver("580.95.05");
  machine = {.driver_cuda = Version{13, 0}, .driver_status = 100, .driver_error = "CUDA_ERROR_NO_DEVICE"};
  EXPECT_HAS(findings(), "healthy; note: The driver sees no GPU");
  environment.variables["CUDA_VISIBLE_DEVICES"] = "7";
  EXPECT_HAS(findings(), "healthy; warning: No GPU is visible, and CUDA_VISIBLE_DEVICES is \"7\"");

  machine.driver_status = 803;
  machine.driver_error = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH";
  EXPECT_EQ(findings(), "faulty; error: The driver does not work: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH");
  machine.platform.kernel_driver = "580.65.06";
  EXPECT_HAS(findings(), "faulty; error: The driver's library is 580.95.05 and its kernel module is 580.65.06");
}

TEST_F(Diagnosis, TheToolkitIsHeldAgainstTheDriverAndTheGpus) {
  give_gpu("580.65.06", {13, 0});
  install_wheels("site", {13, 3});
  EXPECT_HAS(findings(), "healthy; note: NVRTC 13.3 is newer than the driver's CUDA 13.0");
  machine.gpus[0].compute_capability = {7, 0};
  EXPECT_HAS(findings(), "faulty; error: Test GPU has compute capability 7.0, which CUDA 13 no longer compiles for");
  machine.gpus[0].compute_capability = {12, 0};
  machine.driver_cuda = Version{12, 8};
  EXPECT_HAS(findings(), "the driver runs only CUDA 12");
  install("opt/cuda", {12, 4});
  EXPECT_HAS(findings(), "faulty; error: Test GPU has compute capability 12.0, which needs NVRTC 12.8 or later");
}

TEST_F(Diagnosis, ALibraryThatTheDriverCannotRunIsNamed) {
  give_gpu("570.86.10", {12, 8});
  install_wheels("site", {12, 8});
  library("site/nvidia/cu13/lib/libnppc.so.13");
  EXPECT_EQ(findings(),
            "healthy; warning: site/nvidia/cu13/lib/libnppc.so.13 is for CUDA 13, and the driver runs only CUDA 12. "
            "To fix it: pip install nvidia-npp-cu12");
}

TEST_F(Diagnosis, DamageAndMixesAreFaultsWithACure) {
  give_gpu("580.65.06", {13, 0});
  install_wheels("site", {13, 0});
  write("site/nvidia/cu13/lib/libcurand.so.10", "");
  write("site/nvidia_curand-10.4.0.35.dist-info/METADATA");
  nvjitlink("usr/lib", {12, 9});
  std::filesystem::remove(root / "site/nvidia/cu13/lib/libnvJitLink.so.13");
  std::filesystem::remove_all(root / "site/nvidia/cu13/include/cccl");
  set("CUDA_HOME", "gone");
  const std::string text = findings();
  EXPECT_HAS(text, "faulty; error: ");
  EXPECT_HAS(text,
             "libcurand.so.10 is empty. To fix it: pip install --force-reinstall --no-deps 'nvidia-curand==10.4.*'");
  EXPECT_HAS(text, "To fix it: pip install 'nvidia-nvjitlink==13.0.*'");
  EXPECT_HAS(text, "will not compile. To fix it: pip install 'cuda-toolkit[cccl]==13.0.*'");
  EXPECT_EQ(text.find("unset CUDA_HOME"), text.rfind("unset CUDA_HOME"));
  EXPECT_HAS(text, "warning: CUDA_HOME names gone");
}

TEST(MachineFacts, AreReadFromTheDriver) {
  const auto machine = system::MachineFacts::read();
  EXPECT_EQ(machine.driver_cuda, (Version{13, 5}));
  EXPECT_EQ(machine.driver_error, "");
  ASSERT_EQ(machine.gpus.size(), 2U);
  EXPECT_EQ(machine.gpus[1].compute_capability, (Version{9, 0}));
}

}  // namespace
}  // namespace cupola
