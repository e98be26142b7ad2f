#include "tests/benchmarks/result_figures.h"

#include <fmt/core.h>

#include <filesystem>

namespace hsareplay::test {
namespace {

// A load of hip_results.hip.
struct ResultLoad {
  const char* name;
  int steps;
  int first;
  int second;

  Strings command() const {
    return {built("tests/benchmarks/hip_results"), name, std::to_string(steps), std::to_string(first),
            std::to_string(second)};
  }
  double microsecondsPerStep(const Cost& cost) const {
    return nlohmann::json::parse(cost.out)["loop"].get<double>() * 1e6 / steps;
  }
};

constexpr int kMegabyte = 1'000'000;
constexpr ResultLoad kSolver{"solver", 20'000, 16'384, 1};
constexpr ResultLoad kSolverWithShortKernels{"solver", 50'000, 1, 1};
constexpr ResultLoad kSolverWithLargeReadBacks{"solver", 500, kMegabyte / 8, kMegabyte / 8};

Cost onComputingDriver(const Strings& command) {
  return measure(Strings{"env", "SIMKFD_HOST_KERNELS=" + built("tests/playback/libplayback_kernels.so"),
                         built("tests/simkfd/run")} +
                 command);
}

Cost recordResults(const ResultLoad& load, const std::string& traces) {
  std::filesystem::remove_all(traces);
  Cost cost =
      onComputingDriver(hsareplay({"record", "--with", "results", "-o", traces, "--"}) + load.command());
  if (infoOf(traces)["complete"] != true) throw std::runtime_error("the recording is not whole");
  return cost;
}

}  // namespace

void measureResults(FigureTable& table, int rounds) {
  const TemporaryFolder folder;
  const auto recordedStep = [&](const ResultLoad& load) {
    return load.microsecondsPerStep(recordResults(load, folder / "traces"));
  };
  const auto compareSolver = [&](const char* what, const ResultLoad& load, std::optional<Goal> goal) {
    const auto m = sample(rounds, [&] {
      return std::vector{recordedStep(load), load.microsecondsPerStep(onComputingDriver(load.command()))};
    });
    table.ratio(what, m[0], m[1], "µs", goal);
  };
  compareSolver("A solver's step with a read-back of 8 bytes, against not recorded", kSolver, atMost(1.5));
  compareSolver("The same with kernels that end at once", kSolverWithShortKernels, atMost(1.5));
  compareSolver("A solver's step with a read-back of 1 MB, against not recorded", kSolverWithLargeReadBacks,
                {});

  // "Nothing" is whatever two runs of one load may differ by.
  for (const int reachable : {0, 4096}) {
    const auto m = sample(rounds, [&] {
      return std::vector{recordedStep({"launches", 50'000, reachable, 1000 * kMegabyte}),
                         recordedStep({"launches", 50'000, reachable, 0})};
    });
    table.ratio(
        fmt::format("A recorded launch that reaches {}, beside 1 GB that it cannot reach, against without",
                    reachable == 0 ? "no host memory" : "4 KB of pinned memory"),
        m[0], m[1], "µs", atMost(1.1));
  }
  for (const int megabytes : {1, 100}) {
    const ResultLoad load{"launches", 5000 / megabytes, megabytes * kMegabyte, 0};
    const auto m = sample(rounds, [&] {
      return std::vector{(recordedStep(load) - recordedStep({"launches", 5000, 8, 0})) / megabytes};
    });
    table.amount(fmt::format("What each MB adds to a recorded launch that reaches {} MB", megabytes), m[0],
                 "µs");
  }
}

void measurePlayback(FigureTable& table, int rounds) {
  const TemporaryFolder folder;
  const std::string traces = folder / "traces";
  const auto compare = [&](const char* what, const ResultLoad& load) {
    recordResults(load, traces);
    const auto m = sample(rounds, [&] {
      const auto secondsWith = [&](const char* option) {
        return measure(hsareplay({"run", option, traces, "--"}) + load.command()).seconds;
      };
      return std::vector{secondsWith("--from"), secondsWith("--device")};
    });
    table.ratio(what, m[0], m[1], "s", atMost(1.2));
  };
  compare("`run --from` of the solver with read-backs of 8 bytes, against `run`", kSolver);
  compare("The same with read-backs of 1 MB", kSolverWithLargeReadBacks);
}

}  // namespace hsareplay::test
