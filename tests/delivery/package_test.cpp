// The packages, as their users meet them.
#include <algorithm>
#include <filesystem>
#include <mutex>
#include <sstream>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Packages : public RocrFixture {
 protected:
  static std::string succeed(const Strings& command) {
    const Result result = run(command);
    EXPECT_EQ(result.status, 0) << ::testing::PrintToString(command) << result;
    return result.out;
  }

  std::string pack(const std::string& generator, const std::string& extension) const {
    const std::filesystem::path cpack = std::filesystem::path(HSAREPLAY_CMAKE).replace_filename("cpack");
    succeed({cpack, "--config", built("CPackConfig.cmake"), "-G", generator, "-B", folder_ / "packages"});
    for (const auto& entry : std::filesystem::directory_iterator(folder_ / "packages")) {
      if (entry.path().extension() == extension) return entry.path();
    }
    return {};
  }

  // With the checkout's own libraries hidden.
  Strings apart(const Strings& command) const { return withTmpfs(built("lib"), "4k", command); }

  void expectRecordsAndReplays(const std::string& prefix) const {
    const std::string command = prefix + "/bin/hsareplay";
    succeed(apart(onRocr(Strings{command, "record", "-o", traces_, "--"} + scenario("stored_index"))));
    EXPECT_THAT(succeed(apart({command, "replay", traces_, "--agent", "trace", "-o", folder_ / "out"})),
                HasSubstr("ok: 300 dispatches"));
    EXPECT_EQ(std::ranges::count(readFile(folder_ / "out/kernel_trace.csv"), '\n'), 301);
  }

  void expectBuildsHostKernels(const std::string& prefix) const {
    std::filesystem::create_directory(folder_ / "kernels");
    writeFile(folder_ / "kernels/CMakeLists.txt", R"(
      cmake_minimum_required(VERSION 3.16)
      project(kernels C)
      find_package(hsareplay REQUIRED)
      add_library(kernels MODULE ${SOURCE})
      target_link_libraries(kernels PRIVATE hsareplay::host_kernels))");
    succeed({HSAREPLAY_CMAKE, "-S", folder_ / "kernels", "-B", folder_ / "kernels/build",
             "-DCMAKE_PREFIX_PATH=" + prefix,
             std::string("-DSOURCE=") + HSAREPLAY_SOURCE_DIR + "/tests/host_kernels/saxpy.c"});
    succeed({HSAREPLAY_CMAKE, "--build", folder_ / "kernels/build"});
  }

  Result testExampleWith(const std::string& source) const {
    writeFile(folder_ / "example/kernel_timer.cpp", source);
    succeed({HSAREPLAY_CMAKE, "--build", folder_ / "example/build"});
    return run(apart({std::filesystem::path(HSAREPLAY_CMAKE).replace_filename("ctest"), "--test-dir",
                      folder_ / "example/build", "--output-on-failure"}));
  }

  static std::string replaced(std::string text, const std::string& old, const std::string& now) {
    return text.replace(text.find(old), old.size(), now);
  }
};

TEST_F(Packages, TheTarballWorksAnywhereAndItsExampleFindsRaces) {
  const std::string prefix = folder_ / "moved here";
  std::filesystem::create_directory(prefix);
  succeed({"tar", "-xf", pack("TGZ", ".gz"), "-C", prefix, "--strip-components=1"});
  expectRecordsAndReplays(prefix);
  expectBuildsHostKernels(prefix);
  for (const char* file : {"bin/hsareplay", "lib/hsareplay/libhsareplay-capture.so"}) {
    std::istringstream lines(succeed({"readelf", "--dynamic", prefix + '/' + file}));
    for (std::string line; std::getline(lines, line);) {
      if (line.find("NEEDED") == std::string::npos) continue;
      // ROCr needs libgcc_s too.
      EXPECT_THAT(line, ::testing::ContainsRegex(*file == 'b' ? "libc.so|libm.so|ld-linux"
                                                              : "libc.so|libm.so|ld-linux|libgcc_s"));
    }
  }

  std::filesystem::copy(prefix + "/share/doc/hsareplay/examples/kernel_timer", folder_ / "example",
                        std::filesystem::copy_options::recursive);
  succeed({HSAREPLAY_CMAKE, "-S", folder_ / "example", "-B", folder_ / "example/build",
           "-DCMAKE_PREFIX_PATH=" + prefix});
  const std::string source = readFile(folder_ / "example/kernel_timer.cpp");
  const Result sound = testExampleWith(source);
  EXPECT_THAT(sound.out, HasSubstr("0 tests failed out of 7")) << sound;
  EXPECT_THAT(testExampleWith(replaced(source, "  keep(*dispatch);\n  passOn(*dispatch);",
                                       "passOn(*dispatch); keep(*dispatch);"))
                  .out,
              ::testing::AllOf(HasSubstr("saxpy from"), HasSubstr("HSAREPLAY_TEST_SEED=")));
  EXPECT_THAT(testExampleWith(replaced(source, "const std::lock_guard lock(state.mutex);", "")).out,
              ::testing::ContainsRegex("Failed +[0-9.]+ "
                                       "sec\n[^#]*--gtest_filter=KernelTimer.MeasuresTwoThreads|"
                                       "MeasuresTwoThreadsThatLaunchAtOnce \\(Failed"));
}

TEST_F(Packages, TheDebHasTheCommandItsManualAndItsCompletion) {
  const std::string deb = pack("DEB", ".deb");
  EXPECT_THAT(succeed({"dpkg-deb", "--field", deb, "Depends"}),
              ::testing::AllOf(HasSubstr("libelf1"), ::testing::Not(HasSubstr("libhsa"))));
  succeed({"dpkg-deb", "--extract", deb, folder_ / "root"});
  const std::string prefix = folder_ / "root/usr";
  expectRecordsAndReplays(prefix);

  const Result manual = run({"man", "--warnings", "--local-file", prefix + "/share/man/man1/hsareplay.1"});
  EXPECT_EQ(manual.err, "");
  EXPECT_THAT(manual.out, ::testing::AllOf(HasSubstr("--keep-last SIZE"), HasSubstr("--backend mock|rocr")));
  const auto completed = [&](const Strings& words) {
    return succeed(
        Strings{
            "bash", "-c",
            R"(. "$1"; shift; COMP_WORDS=(hsareplay "$@"); COMP_CWORD=$#; _hsareplay; echo "${COMPREPLY[@]}")",
            "-", prefix + "/share/bash-completion/completions/hsareplay"} +
        words);
  };
  EXPECT_EQ(completed({"di"}), "diagnose diff\n");
  EXPECT_EQ(completed({"record", "--ke"}), "--kernel-times --keep-last\n");
  EXPECT_EQ(completed({"replay", "traces", "--agent", "c"}), "counters\n");
  EXPECT_EQ(completed({"run", "--", "--"}), "\n");
}

TEST_F(Packages, TheRpmListsTheFilesAndDoesNotPassForRocr) {
  const std::string rpm = pack("RPM", ".rpm");
  const auto ask = [&](const std::string& option) {
    return succeed({"rpm", "--query", "--package", option, rpm});
  };
  const std::string files = ask("--list");
  for (const char* file : {"/usr/bin/hsareplay\n", "/usr/lib/hsareplay/libhsareplay-capture.so\n",
                           "/usr/lib/hsareplay/libhsa-runtime64.so.1\n", "/usr/share/man/man1/hsareplay.1\n"})
    EXPECT_THAT(files, HasSubstr(file));
  // Those folders belong to other packages.
  EXPECT_THAT(files, ::testing::Not(::testing::ContainsRegex("/usr/(bin|lib|share/man|share/man/man1)\n")));
  EXPECT_THAT(ask("--requires"), ::testing::AllOf(HasSubstr("libc.so.6(GLIBC_2."), HasSubstr("libelf.so.1"),
                                                  ::testing::Not(HasSubstr("libhsa"))));
  EXPECT_THAT(ask("--provides"), ::testing::Not(HasSubstr(".so")));
}

}  // namespace
}  // namespace hsareplay::test
