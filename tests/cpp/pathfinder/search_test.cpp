#include <sys/stat.h>

#include <random>

#include "cupola/pathfinder/platform.hpp"
#include "pathfinder/catalogue.hpp"
#include "pathfinder/tree.hpp"
#include "pathfinder/variables.hpp"

namespace cupola {
namespace {

namespace fs = std::filesystem;
using pathfinder::Component;

class Search : public TreeTest {
 protected:
  /// An etc/ld.so.cache with one entry.
  void loader_cache(const std::string& soname, const std::string& path) const {
    std::string cache = "glibc-ld.so.cache1.1";
    for (const std::uint32_t word :
         {1U, 0U, 2U, 0U, 0U, 0U, 0U, 0x303U, 72U, 73U + unsigned(soname.size()), 0U, 0U, 0U}) {
      cache.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    write("etc/ld.so.cache", concat(cache, soname, '\0', path, '\0'));
  }
};

TEST_F(Search, EveryRowIsFoundInEachOfItsFolders) {
  environment.site_directories = {root / "site"};
  for (const Kind kind : pathfinder::kKinds) {
    for (const Component& row : catalogue(kind)) {
      for (const std::string_view folder : words(row.wheel_dirs)) {
        const Path place = Path("site") / folder;
        const Path file = place / words(row.files).front();
        fs::permissions(library(file), fs::perms::owner_all);
        EXPECT_EQ(found(row.name, kind), concat(kind == Kind::headers ? place : file, " site-packages"));
        fs::remove(root / file);
      }
    }
  }
}

TEST_F(Search, RowsNameOnlyLibrariesThatExist) {
  EXPECT_EQ(catalogue(Kind::library).size(), 50U);
  for (const Component& row : catalogue(Kind::library)) {
    for (const std::string_view list : {row.needs, row.may_use, row.comes_with}) {
      for (const std::string_view name : words(list)) EXPECT_EQ(search(name).name, name);
    }
  }
}

TEST_F(Search, AnUnknownNameGetsAHint) {
  EXPECT_ERROR(search("nvjitlink"), pathfinder::UnknownLibrary, "Did you mean \"nvJitLink\"?");
  EXPECT_ERROR(search("libcudart.so.12"), pathfinder::UnknownLibrary, "Did you mean \"cudart\"?");
  EXPECT_ERROR(search("libdevice", Kind::bitcode), ValueError, "Did you mean \"device\"?");
  EXPECT_ERROR(search("", Kind::binary), ValueError, "The names are: nvcc, ptxas");
}

TEST_F(Search, PlacesComeInOrder) {
  environment.site_directories = {root / "venv", root / "user"};
  environment.loader_path = {root / "path"};
  set("CONDA_PREFIX", "conda");
  set("NCCL_HOME", "nccl");
  set("CUDA_PATH", "cuda");
  loader_cache("libnccl.so.2", "/cached/libnccl.so.2");
  const std::vector<std::pair<Path, std::string>> places{{"venv/nvidia/nccl/lib", "site-packages"},
                                                         {"user/nvidia/nccl/lib", "site-packages"},
                                                         {"conda/lib", "conda"},
                                                         {"path", "system-search"},
                                                         {"nccl/build/lib", "NCCL_HOME"},
                                                         {"cuda/lib64", "CUDA_PATH"},
                                                         {"cached", "system-search"},
                                                         {"usr/lib", "system-search"},
                                                         {"usr/local/cuda/lib64", "system-ctk-root"},
                                                         {"opt/cuda/lib", "system-ctk-root"}};
  for (const auto& [folder, via] : places) library(folder / "libnccl.so.2");
  for (const auto& [folder, via] : places) {
    EXPECT_EQ(found("nccl"), concat(folder, "/libnccl.so.2 ", via));
    EXPECT_EQ(warnings("nccl"), "");
    fs::remove(root / folder / "libnccl.so.2");
  }
  EXPECT_EQ(found("nccl"), "nothing");
}

TEST_F(Search, AVariableThatRepeatsTheLoaderGivesTheLoadersAnswer) {
  install("cuda-13.0", {13, 0});
  link("cuda", "cuda-13.0");
  set("CUDA_HOME", "cuda");
  loader_cache("libcudart.so.13", "/cuda-13.0/lib64/libcudart.so.13");
  EXPECT_EQ(found("cudart"), "cuda-13.0/lib64/libcudart.so.13 system-search");
  EXPECT_EQ(found("cudart", Kind::headers), "cuda/include CUDA_PATH");
}

TEST_F(Search, TheLoadersCudartLeadsToItsRoot) {
  library("odd/targets/x86_64-linux/lib/libcudart.so.12");
  write("odd/nvvm/libdevice/libdevice.10.bc");
  loader_cache("libcudart.so.12", "/odd/targets/x86_64-linux/lib/libcudart.so.12");
  EXPECT_EQ(found("device", Kind::bitcode), "odd/nvvm/libdevice/libdevice.10.bc system-ctk-root");
}

TEST_F(Search, ADamagedLoaderCacheIsPassedOver) {
  library("usr/lib/libnccl.so.2");
  write("etc/ld.so.cache", "glibc-ld.so.cache1.1" + std::string(200, '\xff'));
  EXPECT_EQ(found("nccl"), "usr/lib/libnccl.so.2 system-search");
}

TEST_F(Search, DebiansPackagesAreOneToolkit) {
  environment.machine = "aarch64";
  for (const char* name : {"libnvrtc.so.12", "libnvrtc-builtins.so.12.4", "libnvvm.so.4"}) {
    write(Path("usr/lib/aarch64-linux-gnu") / name, TinyLibrary{.soname = name, .machine = EM_AARCH64}.bytes());
  }
  link("lib", "usr/lib");
  cuda_headers("usr/include", {12, 4});
  write("usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc");
  write("usr/include/aarch64-linux-gnu/cudnn.h");
  EXPECT_EQ(found("nvvm"), "lib/aarch64-linux-gnu/libnvvm.so.4 system-search");
  EXPECT_EQ(found("cudart", Kind::headers), "usr/include system-ctk-root");
  EXPECT_EQ(found("device", Kind::bitcode), "usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc system-ctk-root");
  EXPECT_EQ(found("cudnn", Kind::headers), "usr/include/aarch64-linux-gnu supported_install_dir");
  EXPECT_EQ(warnings("nvvm") + warnings("cudart", Kind::headers) + warnings("device", Kind::bitcode), "");
}

TEST_F(Search, TheTargetIsThatOfTheMachine) {
  set("CONDA_PREFIX", "conda");
  for (const char* target : {"aarch64-linux", "sbsa-linux", "x86_64-linux"}) {
    write(Path("conda/targets") / target / "include/cublas.h");
  }
  environment.machine = "x86_64";
  EXPECT_EQ(found("cublas", Kind::headers), "conda/targets/x86_64-linux/include conda");
  environment.machine = "aarch64";
  EXPECT_EQ(found("cublas", Kind::headers), "conda/targets/sbsa-linux/include conda");
  write("etc/nv_tegra_release");
  EXPECT_EQ(found("cublas", Kind::headers), "conda/targets/aarch64-linux/include conda");
}

TEST_F(Search, TheDriverIsFoundOnWslAndJetson) {
  library("usr/lib/wsl/lib/libcuda.so.1");
  EXPECT_EQ(found("cuda"), "usr/lib/wsl/lib/libcuda.so.1 system-search");
  fs::remove_all(root / "usr");
  environment.machine = "aarch64";
  write("usr/lib/aarch64-linux-gnu/tegra/libcuda.so.1", TinyLibrary{.machine = EM_AARCH64}.bytes());
  EXPECT_EQ(found("cuda"), "usr/lib/aarch64-linux-gnu/tegra/libcuda.so.1 system-search");
}

TEST_F(Search, TheStubHidesTheDriver) {
  driver("580.65.06");
  library("cuda/lib64/stubs/libcuda.so");
  link("links/libcuda.so.1", "../cuda/lib64/stubs/libcuda.so");
  environment.loader_path = {root / "links"};
  EXPECT_EQ(found("cuda"), "nothing");
  EXPECT_HAS(warnings("cuda"), "links/libcuda.so.1 is the toolkit's stub");
  EXPECT_HAS(without_root(search("cuda").explain()), "usr/lib/libcuda.so.1 is hidden by the stub");
}

TEST_F(Search, VersionsSortByNumberAndStrayNamesAreIgnored) {
  for (const char* name : {"cuda-12.9", "cuda-12.10", "cuda-12.2", "cuda-12.11.bak", "cuda-samples"}) {
    library(Path("usr/local") / name / "lib64/libcublasLt.so.12");
  }
  for (const char* name : {"libcublasLt.so.13.bak", "libcublasLt.so.130", "libcublasLt_static.so.13"}) {
    library(Path("usr/lib") / name);
  }
  EXPECT_EQ(found("cublasLt"), "usr/local/cuda-12.10/lib64/libcublasLt.so.12 system-ctk-root");
  write("usr/include/nvshmem_9/nvshmem.h");
  write("usr/include/nvshmem_12/nvshmem.h");
  EXPECT_EQ(found("nvshmem", Kind::headers), "usr/include/nvshmem_12 supported_install_dir");
}

TEST_F(Search, EachKindOfDamageIsNamed) {
  set("CUDA_PATH", "cuda");
  const Path file = "cuda/lib64/libnppc.so.13";
  const std::string sound = TinyLibrary{"libnppc.so.13"}.bytes();
  const auto expect_refusal = [&](const Path&, const char* cause) {
    EXPECT_EQ(found("nppc"), "nothing");
    EXPECT_HAS(warnings("nppc"), concat(file, ' ', cause));
    library("opt/cuda/lib/libnppc.so.13");
    EXPECT_EQ(found("nppc"), "opt/cuda/lib/libnppc.so.13 system-ctk-root");
    EXPECT_HAS(warnings("nppc"), concat(file, ' ', cause));
    EXPECT_HAS(warnings("nppc"), "opt/cuda/lib/libnppc.so.13 is used instead");
    fs::remove_all(root / "opt");
    fs::remove_all(root / file);
  };
  expect_refusal(write(file, ""), "is empty");
  expect_refusal(write(file, sound.substr(0, 1000)), "is cut off: it has 1000 bytes, and its headers call for 2048");
  expect_refusal(write(file, sound.substr(0, 256) + std::string(1792, '\0')), "is damaged");
  expect_refusal(write(file, "version https://git-lfs.github.com/spec/v1"), "is not a shared library");
  expect_refusal(write(file, TinyLibrary{.machine = EM_PPC64}.bytes()), "is for another architecture: ppc64");
  expect_refusal(write(file, std::string(sound).replace(EI_CLASS, 1, "\1")), "is for another architecture");
  expect_refusal(write(file, TinyLibrary{"libnppc.so.12"}.bytes()), "is really libnppc.so.12");
  expect_refusal(link(file, "libnppc.so.13.0.1"), "is a dangling link to libnppc.so.13.0.1");
  expect_refusal(link(file, "libnppc.so.13"), "is a dangling link");
  expect_refusal(write(file / "inside"), "is not a regular file");
  ASSERT_EQ(mkfifo((root / file).c_str(), 0600), 0);
  expect_refusal(file, "is not a regular file");
}

TEST_F(Search, NoCutOrScrambledLibraryBreaksTheSearch) {
  const std::string sound = TinyLibrary{"libnppc.so.13", {"libc.so.6"}}.bytes();
  for (std::size_t size = 0; size < sound.size(); size += 13) {
    write("usr/lib/libnppc.so.13", sound.substr(0, size));
    EXPECT_EQ(found("nppc"), "nothing") << size;
  }
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  for (int round = 0; round < 300; ++round) {
    std::string bytes = sound;
    for (int i = 0; i < 6; ++i) bytes[random() % 480] = static_cast<char>(random());
    write("usr/lib/libnppc.so.13", bytes);
    EXPECT_HAS(search("nppc").explain(), "usr/lib/libnppc.so.13");
  }
}

TEST_F(Search, AProgramMustBeExecutable) {
  set("CUDA_HOME", "cuda");
  const Path nvcc = write("cuda/bin/nvcc");
  EXPECT_HAS(warnings("nvcc", Kind::binary), "cuda/bin/nvcc is not executable");
  fs::permissions(nvcc, fs::perms::owner_all);
  EXPECT_EQ(found("nvcc", Kind::binary), "cuda/bin/nvcc CUDA_PATH");
}

TEST_F(Search, VariablesAreTakenAsWritten) {
  const std::string cuda = library("my cuda/lib/libnppc.so.13").parent_path().parent_path();
  environment.variables = {{"HOME", root}, {"CUDA_PATH", ""}};
  for (const std::string& value : {cuda, cuda + "/", cuda + "/lib/../."}) {
    environment.variables["CUDA_HOME"] = value;
    EXPECT_EQ(found("nppc"), "my cuda/lib/libnppc.so.13 CUDA_PATH") << value;
    EXPECT_EQ(warnings("nppc"), "") << value;
  }
  for (const std::string& value : {'"' + cuda + '"', cuda + "\r\n", ":" + cuda, std::string("~/my cuda")}) {
    environment.variables["CUDA_HOME"] = value;
    EXPECT_FALSE(search("nppc").found) << value;
    EXPECT_HAS(warnings("nppc"), "CUDA_HOME names ");
    EXPECT_HAS(warnings("nppc"), "which does not exist. Its value is taken as written");
  }
  environment.variables["CUDA_HOME"] = "";
  EXPECT_EQ(cuda_path(environment).variable, "");
}

TEST_F(Search, AnyLegalCharacterMayBeInAPath) {
  for (const char* name :
       {"a[1]*?", "ends in space ", "\"quoted\"", "a:b", "new\nline", "#@%$ORIGIN", "\xff\xfe", "é"}) {
    install(name, {13, 0});
    set("CUDA_PATH", name);
    EXPECT_EQ(found("nvrtc"), concat(name, "/lib64/libnvrtc.so.13 CUDA_PATH"));
    EXPECT_EQ(found("cccl", Kind::headers), concat(name, "/include/cccl CUDA_PATH"));
    EXPECT_EQ(warnings("nvrtc") + warnings("nvvm"), "");
  }
}

TEST_F(Search, StaleAndDisagreeingVariablesAreNamed) {
  library("a/lib/libnppc.so.13");
  library("b/lib/libnppc.so.13");
  set("CUDA_PATH", "gone");
  set("CUDA_HOME", "b");
  EXPECT_EQ(found("nppc"), "b/lib/libnppc.so.13 CUDA_PATH");
  EXPECT_EQ(warnings("nppc"), "CUDA_PATH names gone, which does not exist. To fix it: unset CUDA_PATH");
  EXPECT_EQ(cuda_path(environment).variable, "CUDA_HOME");

  set("CUDA_PATH", "a");
  EXPECT_EQ(found("nppc"), "a/lib/libnppc.so.13 CUDA_PATH");
  EXPECT_HAS(warnings("nppc"), "CUDA_PATH (a) and CUDA_HOME (b) differ");
  link("also a", "a");
  set("CUDA_HOME", "also a");
  EXPECT_EQ(warnings("nppc"), "");
}

TEST_F(Search, AMissNamesEachPlaceAndThePackage) {
  environment.site_directories = {root / "site"};
  library("site/nvidia/cublas/lib/libcublas.so.11");
  set("CUDA_HOME", "gone");
  const std::string text = without_root(search("cublas").explain());
  EXPECT_HAS(text, "cannot find the cublas library (libcublas.so.13 or libcublas.so.12)");
  EXPECT_HAS(text, "site-packages: site does not have it in nvidia/cublas/lib, only libcublas.so.11");
  EXPECT_HAS(text, "CONDA_PREFIX is not set");
  EXPECT_HAS(text, "CUDA_HOME: gone does not exist");
  EXPECT_EQ(search("cublas").problems[0].fix, "pip install nvidia-cublas");
  driver("570.86.10");
  EXPECT_EQ(search("cublas").problems[0].fix, "pip install nvidia-cublas-cu12");
  EXPECT_EQ(search("cudnn").problems[0].fix, "pip install nvidia-cudnn-cu12");
}

TEST_F(Search, MissingDependenciesAreNamed) {
  library("usr/lib/libcusparse.so.12", {"libnvJitLink.so.12", "libodd.so.1"});
  nvjitlink("usr/lib", {13, 0});
  EXPECT_HAS(warnings("cusparse"), "will not load: cannot find the nvJitLink library (libnvJitLink.so.12)");
  EXPECT_HAS(warnings("cusparse"), "pip install nvidia-nvjitlink-cu12");
  EXPECT_HAS(warnings("cusparse"), "needs libodd.so.1, which the loader cannot find");
}

TEST_F(Search, CutensorMgComesAndGoes) {
  environment.site_directories = {root / "site"};
  EXPECT_EQ(search("cutensorMg").problems[0].fix, "pip install cutensor-cu13");

  library("usr/lib/libcublasLt.so.13");
  library("site/cutensor/lib/libcutensor.so.2");
  library("site/cutensor/lib/libcutensorMp.so.2");
  write("site/cutensor_cu13-2.8.0.dist-info/METADATA");
  const std::string miss = without_root(search("cutensorMg").problems[0].message);
  EXPECT_EQ(found("cutensorMg"), "nothing");
  EXPECT_HAS(miss, "cutensor 2.8.0 is at site/cutensor/lib/libcutensor.so.2");
  EXPECT_HAS(miss, "2.8.0 dropped cutensorMg. Its successor is cutensorMp");

  library("usr/lib/libcutensorMg.so.2");
  EXPECT_HAS(warnings("cutensorMg"), "usr/lib/libcutensorMg.so.2 was not installed with site/cutensor/lib/libcutensor");

  library("site/cutensor/lib/libcutensorMg.so.2");
  EXPECT_EQ(found("cutensorMg"), "site/cutensor/lib/libcutensorMg.so.2 site-packages");
  EXPECT_EQ(warnings("cutensorMg"), "");
}

TEST_F(Search, AProgramWithoutPythonFindsTheActiveEnvironment) {
  const auto sites = [&] {
    std::vector<std::string> names;
    for (const Path& site : active_site_directories(environment)) names.push_back(without_root(site));
    return join(names);
  };
  write("conda/lib/python3.9/site-packages/old");
  write("conda/lib/python3.12/site-packages/new");
  set("CONDA_PREFIX", "conda");
  EXPECT_EQ(sites(), "conda/lib/python3.12/site-packages");

  write("checkout/nvidia/file");
  write("home/.local/lib/python3.12/site-packages/file");
  write("venv/lib/python3.12/site-packages/editable.pth", concat("# comment\nimport os\n", root / "checkout", "\r\n"));
  set("VIRTUAL_ENV", "venv");
  set("HOME", "home");
  EXPECT_EQ(sites(), "venv/lib/python3.12/site-packages, checkout");

  write("venv/pyvenv.cfg", concat("home = ", root / "conda/bin", "\ninclude-system-site-packages = true\n"));
  EXPECT_EQ(sites(),
            "venv/lib/python3.12/site-packages, checkout, home/.local/lib/python3.12/site-packages, "
            "conda/lib/python3.12/site-packages");
}

TEST_F(Search, ThePlatformIsReadFromFiles) {
  const auto plain = pathfinder::Platform::read(root);
  EXPECT_FALSE(plain.tegra || plain.wsl || plain.container || plain.kernel_driver);

  write("etc/os-release", "NAME=\"Ubuntu\"\nPRETTY_NAME=\"Ubuntu 24.04.1 LTS\"\n");
  write("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n");
  write("proc/device-tree/compatible", concat("nvidia,p3737", '\0', "nvidia,tegra234", '\0'));
  write("proc/device-tree/model", concat("NVIDIA Jetson AGX Orin", '\0'));
  write("proc/driver/nvidia/version",
        "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27\nGCC 12.2");
  write(".dockerenv");
  const auto platform = pathfinder::Platform::read(root);
  EXPECT_TRUE(platform.tegra && platform.wsl && platform.container);
  EXPECT_EQ(platform.distribution, "Ubuntu 24.04.1 LTS");
  EXPECT_EQ(platform.board, "NVIDIA Jetson AGX Orin");
  EXPECT_EQ(platform.kernel_driver, "580.65.06");
}

}  // namespace
}  // namespace cupola
