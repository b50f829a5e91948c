#include "cupola/pathfinder/toolkit.hpp"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <latch>
#include <thread>

#include "cupola/pathfinder/libraries.hpp"
#include "cupola/support/host.hpp"
#include "pathfinder/driver_probe.hpp"
#include "pathfinder/state.hpp"
#include "pathfinder/tree.hpp"

namespace cupola {
namespace {

namespace fs = std::filesystem;
using pathfinder::LibraryNotFound;
using pathfinder::load_library;

class Coherence : public TreeTest {
 protected:
  /// The installation of each part of the compiler, and what is warned of them.
  std::string parts() const {
    std::vector<std::string> homes;
    std::string warned;
    for (const auto& [name, kind] : {std::pair{"nvrtc", Kind::library},
                                     {"cudart", Kind::headers},
                                     {"cccl", Kind::headers},
                                     {"nvvm", Kind::library},
                                     {"device", Kind::bitcode},
                                     {"nvJitLink", Kind::library}}) {
      const std::string where = found(name, kind);
      const std::string home = where.substr(0, where.find('/'));
      if (homes.empty() || homes.back() != home) homes.push_back(home);
      warned += warnings(name, kind);
    }
    return join(homes, " ") + warned;
  }
};

TEST_F(Coherence, WheelsOfBothMajorsServe) {
  install_wheels("twelve", {12, 9});
  EXPECT_EQ(parts(), "twelve");
  EXPECT_EQ(search("nvrtc").found->version, (Version{12, 9}));
  environment.site_directories.clear();
  install_wheels("thirteen", {13, 0});
  EXPECT_EQ(parts(), "thirteen");
}

TEST_F(Coherence, TheDriverDecidesBetweenTwoMajorsInOnePlace) {
  install_wheels("site", {12, 9});
  install_wheels("site", {13, 0});
  EXPECT_EQ(found("nvvm"), "site/nvidia/cu13/lib/libnvvm.so.4 site-packages");
  driver("575.57.08");
  EXPECT_EQ(found("nvrtc"), "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 site-packages");
  EXPECT_EQ(found("nvvm"), "site/nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so site-packages");
  EXPECT_EQ(found("cudart"), "site/nvidia/cuda_runtime/lib/libcudart.so.12 site-packages");
  EXPECT_EQ(found("cccl", Kind::headers), "site/nvidia/cuda_cccl/include site-packages");
  EXPECT_EQ(parts(), "site");
}

TEST_F(Coherence, AToolkitThatTheDriverCannotRunIsTheLastResort) {
  driver("550.54.15");
  install_wheels("site", {13, 0});
  EXPECT_HAS(warnings("nvrtc"), "the driver runs only CUDA 12");
  EXPECT_HAS(warnings("nvrtc"), "pip install 'cupola[cu12]'");
  install("opt/cuda", {12, 4});
  EXPECT_EQ(parts(), "opt");
}

TEST_F(Coherence, NvrtcIsNotPairedWithAnotherMajorsHeadersIfThatCanBeHelped) {
  nvrtc("site/nvidia/cuda_nvrtc/lib", {12, 9});
  environment.site_directories = {root / "site"};
  set("CUDA_HOME", install("cuda", {13, 0}));
  EXPECT_EQ(parts(), "cuda");
  EXPECT_HAS(search("nvrtc").explain(), "libnvrtc.so.12 has no CUDA 12 headers installed with it");
}

TEST_F(Coherence, AMixThatCannotBeHelpedNamesBothPaths) {
  environment.loaded = {{"libnvrtc.so.12", root / "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"}};
  nvrtc("site/nvidia/cuda_nvrtc/lib", {12, 9});
  set("CUDA_HOME", install("cuda", {13, 0}));
  EXPECT_EQ(found("nvrtc"), "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 was-already-loaded-from-elsewhere");
  EXPECT_EQ(warnings("cudart", Kind::headers),
            "NVRTC is site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 (12.9), but for the cudart headers it must use "
            "cuda/include (13.0), from another major version. To fix it: pip install "
            "'nvidia-cuda-runtime-cu12==12.9.*'");

  install("usr/local/cuda-12.4", {12, 4});
  EXPECT_HAS(warnings("device", Kind::bitcode),
             "usr/local/cuda-12.4/nvvm/libdevice/libdevice.10.bc (12.4), from another");
  install("opt/cuda", {12, 9});
  EXPECT_EQ(parts(), "site opt");
}

TEST_F(Coherence, ALoadedNvrtcBringsItsOwnInstallation) {
  install_wheels("site", {13, 0});
  environment.loaded = {{"libnvrtc.so.12", install("elsewhere", {12, 6}) / "lib64/libnvrtc.so.12"}};
  EXPECT_EQ(parts(), "elsewhere");
}

TEST_F(Coherence, OtherLoadedLibrariesSwayTheChoice) {
  install_wheels("site", {12, 9});
  const Path old = install("opt/cuda", {12, 4});
  environment.loaded = {{"libnvJitLink.so.12", old / "lib64/libnvJitLink.so.12"}};
  EXPECT_EQ(parts(), "opt");
  environment.loaded = {{"libnvvm.so.4", old / "nvvm/lib64/libnvvm.so.4"}};
  EXPECT_EQ(parts(), "opt site") << "the wheel's nvJitLink comes first, and is new enough";

  install_wheels("site", {13, 0});
  environment.loaded = {{"libcudart.so.12", old / "lib64/libcudart.so.12"}};
  EXPECT_EQ(found("nvrtc"), "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 site-packages");
}

TEST_F(Coherence, NvJitLinkIsAtLeastAsNewAsNvrtc) {
  install_wheels("site", {12, 10});
  nvjitlink("site/nvidia/nvjitlink/lib", {12, 9});
  EXPECT_HAS(warnings("nvJitLink"), "libnvJitLink.so.12 (12.9), which is older");
  nvjitlink("usr/lib", {12, 11});
  EXPECT_EQ(parts(), "site usr");
}

TEST_F(Coherence, NvrtcNeedsSoundBuiltinsOfItsOwnVersion) {
  install_wheels("site", {13, 1});
  write("site/nvidia_cuda_nvrtc-13.1.80.dist-info/METADATA");
  write("site/nvidia_cuda_nvrtc-13.2.51.dist-info/METADATA");
  library("site/nvidia/cu13/lib/libnvrtc-builtins.alt.so.13.2");
  EXPECT_EQ(search("nvrtc").found->version, (Version{13, 1, 80}));

  install("opt/cuda", {13, 0});
  const Path builtins = write("site/nvidia/cu13/lib/libnvrtc-builtins.so.13.1", "");
  EXPECT_EQ(found("nvrtc"), "opt/cuda/lib64/libnvrtc.so.13 system-ctk-root");
  EXPECT_HAS(warnings("nvrtc"), "needs site/nvidia/cu13/lib/libnvrtc-builtins.so.13.1, which is empty");
  fs::remove(builtins);
  EXPECT_EQ(found("nvrtc"), "opt/cuda/lib64/libnvrtc.so.13 system-ctk-root");
  EXPECT_HAS(warnings("nvrtc"), "site/nvidia/cu13/lib/libnvrtc.so.13 has no libnvrtc-builtins");
  fs::remove_all(root / "opt");
  EXPECT_HAS(warnings("nvrtc"), "so it cannot compile. To fix it: pip install --force-reinstall");
}

TEST_F(Coherence, ThePinOverridesEverythingButTheProcess) {
  install_wheels("site", {13, 0});
  install_wheels("hidden", {12, 9});
  environment.site_directories.pop_back();
  for (const char* pin : {"hidden", "hidden/nvidia"}) {
    set("CUPOLA_CUDA_ROOT", pin);
    EXPECT_EQ(parts(), "hidden");
  }
  set("CUPOLA_CUDA_ROOT", "site/nvidia/cu13");
  EXPECT_EQ(parts(), "site");
  set("CUPOLA_CUDA_ROOT", install("pinned", {12, 4}));
  EXPECT_EQ(parts(), "pinned");

  library("site/nvidia/cu13/lib/libnppc.so.13");
  EXPECT_HAS(without_root(search("nppc").explain()), "CUPOLA_CUDA_ROOT confines the search to pinned");
  environment.loaded = {{"libnvrtc.so.13", root / "site/nvidia/cu13/lib/libnvrtc.so.13"}};
  EXPECT_HAS(warnings("nvrtc"), "CUPOLA_CUDA_ROOT names pinned, but site/nvidia/cu13/lib/libnvrtc.so.13 was in the");

  set("CUPOLA_CUDA_ROOT", "typo");
  EXPECT_HAS(warnings("cudart"), "typo, which is not a folder that exists");
}

std::vector<std::string> warned;

class Loading : public TreeTest {
 protected:
  /// Runs `body` in a child process, since nothing is ever unloaded. The pin keeps the real loader's path out of it.
  void in_child(const std::function<void()>& body, bool pinned = true) const {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      clearenv();
      if (pinned) setenv("CUPOLA_CUDA_ROOT", (root / "cuda").c_str(), 1);
      pathfinder::Shared()->system_root = root;
      pathfinder::set_site_directories(environment.site_directories);
      set_host_hooks({.warn = [](const std::string& message) { warned.push_back(message); }});
      EXPECT_NO_THROW(body());
      std::fflush(nullptr);
      _exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  static Path in_process(const char* soname) { return pathfinder::Environment::current().loaded[soname]; }
};

TEST_F(Loading, TheToolkitIsChosenOnceWithoutLoadingIt) {
  install_wheels("site", {12, 9});
  write("site/nvidia/cuda_nvcc/include/crt/host_defines.h");
  const Path wheels = root / "site/nvidia";
  in_child(
      [&] {
        const pathfinder::Toolkit& toolkit = pathfinder::toolkit();
        EXPECT_EQ(toolkit.root, wheels);
        EXPECT_EQ(toolkit.version, (Version{12, 9}));
        EXPECT_EQ(toolkit.include_dirs, (std::vector{wheels / "cuda_runtime/include", wheels / "cuda_cccl/include",
                                                     wheels / "cuda_nvcc/include"}));
        EXPECT_EQ(in_process("libnvrtc.so.12"), "");
        EXPECT_THAT(fake_calls(), Not(HasSubstr("cuInit")));

        install_wheels("site", {13, 0});
        EXPECT_EQ(&pathfinder::toolkit(), &toolkit);
        EXPECT_EQ(load_library("nvrtc").path, toolkit.nvrtc);
        EXPECT_EQ(in_process("libnvrtc-builtins.so.12.9"), wheels / "cuda_nvrtc/lib/libnvrtc-builtins.so.12.9");
        EXPECT_EQ(warned.size(), 0U);
      },
      false);
}

TEST_F(Loading, AToolkitThatWasRemovedIsNotReplaced) {
  install("cuda", {13, 0});
  in_child([&] {
    fs::remove(pathfinder::toolkit().nvrtc);
    nvrtc("cuda/lib", {13, 1});
    EXPECT_ERROR(load_library("nvrtc"), LibraryNotFound, "can no longer be loaded");
  });
}

TEST_F(Loading, AMixIsWarnedOfOnce) {
  nvrtc("cuda/lib", {12, 9});
  cuda_headers("cuda/include", {13, 0});
  in_child([&] {
    EXPECT_EQ(pathfinder::toolkit().include_dirs, std::vector{root / "cuda/include"});
    EXPECT_EQ(pathfinder::locate(Kind::headers, "cudart")->path, root / "cuda/include");
    ASSERT_EQ(warned.size(), 1U);
    EXPECT_HAS(without_root(warned[0]),
               "cuda/lib/libnvrtc.so.12 (12.9), but for the cudart headers it must use cuda/in");
  });
}

TEST_F(Loading, DependenciesAreLoadedByTheSonameThatIsNeeded) {
  library("cuda/lib64/libnppial.so.12", {"libnppc.so.12"});
  library("cuda/lib64/libnppc.so.13");
  library("cuda/lib/libnppc.so.12");
  in_child([&] {
    EXPECT_EQ(load_library("nppial").path, root / "cuda/lib64/libnppial.so.12");
    EXPECT_EQ(load_library("nppc").path, root / "cuda/lib/libnppc.so.12");
    EXPECT_FALSE(load_library("nppc").was_already_loaded);
  });
}

TEST_F(Loading, CusparseGetsTheNvJitLinkThatItWasInstalledWith) {
  install("cuda", {13, 0});
  library("cuda/lib/libcusparse.so.12", {"libnvJitLink.so.13"});
  const Path newer = nvjitlink("cuda/lib", {13, 2});
  in_child([&] {
    load_library("cusparse");
    EXPECT_EQ(load_library("nvJitLink").path, newer);
    EXPECT_EQ(warned.size(), 0U);
  });
}

TEST_F(Loading, AnOlderMajorsNvJitLinkServesOnlyTheLibraryThatNeedsIt) {
  install("cuda", {13, 0});
  library("cuda/lib/libcusparse.so.12", {"libnvJitLink.so.12"});
  const Path older = nvjitlink("cuda/lib", {12, 9});
  in_child([&] {
    load_library("cusparse");
    EXPECT_EQ(in_process("libnvJitLink.so.12"), older);
    EXPECT_EQ(load_library("nvJitLink").path, root / "cuda/lib64/libnvJitLink.so.13");
    EXPECT_EQ(warned.size(), 0U);
  });
}

TEST_F(Loading, AFailureNamesItsCauseAndIsNotRemembered) {
  library("cuda/lib/libnppial.so.13", {"libnppc.so.13", "libodd.so.1"});
  in_child([&] {
    EXPECT_ERROR(load_library("nppial"), LibraryNotFound, "needs nppc: cannot find the nppc library");
    write("cuda/lib/libnppc.so.13", TinyLibrary{}.bytes().substr(0, 400));
    EXPECT_ERROR(load_library("nppial"), LibraryNotFound, "libnppc.so.13 is cut off");
    library("cuda/lib/libnppc.so.13");
    EXPECT_ERROR(load_library("nppial"), LibraryNotFound, "does not load: libodd.so.1");
    write("cuda/lib/libodd.so.1", TinyLibrary{}.bytes().substr(0, 400));
    EXPECT_ERROR(load_library("nppial"), LibraryNotFound, "libodd.so.1, which is cut off");
    library("cuda/lib/libodd.so.1");
    EXPECT_NE(load_library("nppial").handle, nullptr);
  });
}

TEST_F(Loading, TheNextCopyIsTakenWithAWarning) {
  library("cuda/lib64/libnppc.so.13", {"libodd.so.1"});
  library("cuda/lib/libnppc.so.13");
  in_child([&] {
    EXPECT_EQ(load_library("nppc").path, root / "cuda/lib/libnppc.so.13");
    ASSERT_EQ(warned.size(), 1U);
    EXPECT_HAS(without_root(warned[0]), "cuda/lib64/libnppc.so.13 does not load");
  });
}

TEST_F(Loading, LibrariesMayNeedEachOther) {
  library("cuda/lib/libnpps.so.13", {"libnppc.so.13"});
  library("cuda/lib/libnppc.so.13", {"libnpps.so.13"});
  in_child([&] { EXPECT_EQ(load_library("npps").path, root / "cuda/lib/libnpps.so.13"); });
}

TEST_F(Loading, TheDriverInTheProcessIsReused) {
  in_child([&] {
    EXPECT_TRUE(load_library("cuda").was_already_loaded);
    EXPECT_HAS(load_library("cuda").path, "test_driver");
  });
}

TEST_F(Loading, ThreadsGetOneAnswer) {
  install("cuda", {13, 0});
  library("cuda/lib64/libcusparse.so.12", {"libnvJitLink.so.13"});
  in_child([&] {
    const std::array names{"nvrtc", "cusparse", "nvJitLink", "nvvm"};
    std::array<const pathfinder::LoadedLibrary*, 16> results{};
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      threads.emplace_back([&, i] {
        results[i] = &load_library(names[i % names.size()]);
        EXPECT_EQ(pathfinder::toolkit().root, root / "cuda");
      });
    }
    threads.clear();
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_EQ(results[i], results[i % names.size()]);
      EXPECT_EQ(results[i]->found_via, "CUDA_PATH");
    }
  });
}

class ForkingDuringALoad : public Loading {
 protected:
  ForkingDuringALoad() {
    fs::create_directories(file.parent_path());
    fs::copy_file(SLOW_LIBRARY, file);
  }

  /// Forks while another thread's `load` is in the library's constructor, and runs it again in the child.
  void race(const std::function<void()>& load) const {
    in_child([&] {
      int ends[2];
      ASSERT_EQ(pipe(ends), 0);
      setenv("SLOW_LIBRARY_FD", std::to_string(ends[1]).c_str(), 1);
      // The thread outlives the fork, since ThreadSanitizer takes a finished one in the child for a leak.
      std::latch forked(1);
      const std::jthread thread([&] {
        load();
        forked.wait();
      });
      char began = 0;
      EXPECT_EQ(read(ends[0], &began, 1), 1);
      in_child(load);
      forked.count_down();
    });
  }

  const Path file = root / "cuda/lib/libnppc.so.13";
};

TEST_F(ForkingDuringALoad, TheChildGetsAWholeLibrary) {
  race([] {
    int version = 0;
    reinterpret_cast<int (*)(int*)>(dlsym(load_library("nppc").handle, "cuDriverGetVersion"))(&version);
    EXPECT_EQ(version, 13000);
  });
}

TEST_F(ForkingDuringALoad, TheChildCanAskTheDriversVersion) {
  race([&] { EXPECT_EQ(pathfinder::major_of_driver({.file = file}), 13); });
}

}  // namespace
}  // namespace cupola
