// Measures the figures of docs/performance.md, and prints its table.
// Usage: figures [ROUNDS [GROUP...]]
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <utility>
#include <vector>

#include "tests/benchmarks/large_job.h"
#include "tests/benchmarks/result_figures.h"
#include "tests/benchmarks/table.h"
#include "tests/hangs/catalogue.h"
#include "trace/format/trace_source.h"

namespace hsareplay::test {
namespace {

using Values = std::vector<double>;

class Figures {
 public:
  Figures(FigureTable& table, int rounds) : table_(table), rounds_(rounds) {}

  void calls() {
    const Strings program = onRocr({benchmark("call_costs"), "--benchmark_format=json"});
    const auto nanoseconds = [](const Strings& command) {
      const nlohmann::json runs = nlohmann::json::parse(measure(command).out)["benchmarks"];
      return Values{runs[0]["cpu_time"], runs[1]["cpu_time"], runs[2]["cpu_time"]};
    };
    const auto added = sample(rounds_, [&] {
      const Values plain = nanoseconds(program);
      const Values recorded = nanoseconds(recording(program));
      expectWhole();
      const Values lttng =
          nanoseconds(Strings{HSAREPLAY_SOURCE_DIR "/tests/benchmarks/with_lttng", folder_.path()} + program);
      return Values{recorded[0] - plain[0], recorded[1] - plain[1], lttng[0] - plain[0], plain[2]};
    });
    table_.ratio("Added CPU time per call, against LTTng-UST", added[0], added[2], "ns", atMost(0.2));
    table_.ratio("The same on 2 threads at once, against 1", added[1], added[0], "ns", atMost(1.3));
    table_.ratio("Two fenced clock readings alone, against LTTng-UST", added[3], added[2], "ns");
  }

  // Rank 2 of 4 gives a collective the wrong size, after enough steps for a trace of 1 MB.
  void ranks() {
    const Strings job = Strings{"env", "STAND_IN_RCCL_FOLDER=" + std::string(folder_.path())} + mpirun() +
                        Strings{built("tests/jobs/collective_job_52"), built("tests/clients/kernel.hsaco"),
                                "size", "2200", "50"};
    std::filesystem::remove_all(traces_);
    if (run(onLoopback(onRocr(hsareplay({"record", "-o", traces_, "--hang-timeout", "5s", "--"}) + job)))
            .status != 124)
      throw std::runtime_error("the job did not hang");
    const auto diagnose = [&](std::uint32_t ranks) {
      const std::string folder = folder_ / std::to_string(ranks);
      if (!std::filesystem::exists(folder)) multiplyRanks(traces_, ranks, folder);
      Cost cost = measure(Strings{"taskset", "-c", "0,1", "sh", "-c", R"("$@"; [ $? = 1 ])", "-"} +
                          hsareplay({"diagnose", folder}));
      if (cost.out.find(fmt::format("rank {} of {} calls ncclAllReduce with another size", ranks / 2,
                                    ranks)) == std::string::npos)
        throw std::runtime_error("the diagnosis is wrong: " + cost.out);
      return cost;
    };
    const auto m = sample(rounds_, [&] {
      const Cost few = diagnose(128);
      const Cost many = diagnose(1024);
      double bytes = 0;
      for (const auto& trace : std::filesystem::directory_iterator(folder_ / "1024"))
        bytes += static_cast<double>(trace.file_size());
      return Values{bytes / 1024 / 1e6, many.seconds,
                    many.megabytes,     static_cast<double>(std::ranges::count(many.out, '\n')),
                    many.cpuSeconds,    few.cpuSeconds};
    });
    table_.amount("The trace of each of 1,024 ranks", m[0], "MB", atLeast(1));
    table_.amount("`diagnose` of their folder, on two cores", m[1], "s", atMost(60));
    table_.amount("Its memory", m[2], "MB", atMost(1000));
    table_.amount("Its report", m[3], "lines", atMost(24));
    table_.ratio("Its CPU time, against 128 ranks", m[4], m[5], "s", atMost(8 * 1.2));
  }

  void launches() {
    const Strings program = hipLaunches(kMillion, 0);
    const auto m = sample(rounds_, [&] {
      const Cost plain = measure(program);
      const Cost recorded = measure(recording(program));
      const double events = expectWhole()["events"];
      const double writer = recorded.cpuSeconds - figureIn(recorded, "process") -
                            (plain.cpuSeconds - figureIn(plain, "process"));
      return Values{figureIn(recorded, "thread"),
                    figureIn(plain, "thread"),
                    events / writer / 1e6,
                    events / figureIn(plain, "loop") / 1e6,
                    traceBytes() / kMillion,
                    measure(hsareplay({"replay", traces_})).seconds,
                    plain.seconds};
    });
    table_.ratio("The launching thread's CPU time per HIP launch, against not recorded", m[0], m[1], "µs",
                 atMost(1.25));
    table_.ratio("The writer's throughput on one core, against the launch loop's rate", m[2], m[3],
                 "M events/s", atLeast(2));
    table_.amount("Trace size per launch", m[4], "bytes", atMost(20));
    table_.ratio("Replay of 1,000,000 launches, against the program's own run", m[5], m[6], "s", atMost(0.5));
  }

  void spans() {
    const Strings program = hipLaunches(kMillion, 0);
    const auto m = sample(rounds_, [&] {
      const double plain = figureIn(measure(program), "thread");
      Strings paired = program;
      paired.back() = "paired";
      const double added = figureIn(measure(recording(paired)), "added") * kMillion;
      measure(recording(program));
      expectWhole();
      return Values{added, plain, traceBytes() / kMillion};
    });
    table_.ratio("The CPU time that spans add to a recorded HIP launch, against a bare launch", m[0], m[1],
                 "µs", atMost(0.15));
    table_.amount("Trace size per launch, with spans", m[2], "bytes", atMost(12));
  }

  void wholeRun() {
    const Strings program = hipLaunches(100'000, 50);
    const auto m = sample(
        rounds_, [&] { return Values{measure(recording(program)).seconds, measure(program).seconds}; });
    expectWhole();
    table_.ratio("A whole run with 50 µs of host work per launch, against not recorded", m[0], m[1], "s",
                 atMost(1.02));
  }

  void agent() {
    constexpr int kLaunches = 400'000;
    const Strings program = hipLaunches(kLaunches, 0);
    const Strings traced = Strings{"env", "HSA_TOOLS_LIB=" + built("lib/hsareplay/libhsareplay-trace.so"),
                                   "HSAREPLAY_OUTPUT=" + traces_} +
                           program;
    const auto m = sample(rounds_, [&] {
      const auto microseconds = [](const Strings& command) {
        const Cost cost = measure(command);
        Values all{figureIn(cost, "thread"), figureIn(cost, "loop"), cost.seconds};
        for (double& value : all) value *= 1e6 / kLaunches;
        return all;
      };
      const Values plain = microseconds(program);
      const Values agent = microseconds(traced);
      const Values recorder = microseconds(recording(program));
      Values added;
      for (std::size_t i = 0; i < plain.size(); ++i)
        added.insert(added.end(), {agent[i] - plain[i], recorder[i] - plain[i]});
      return added;
    });
    table_.ratio(
        "The trace agent's added CPU time per launch on the launching thread, against the recorder's", m[0],
        m[1], "µs", atMost(5));
    table_.ratio("The same in real time", m[2], m[3], "µs", atMost(5));
    table_.ratio("The same until the process has ended and all files are written", m[4], m[5], "µs");
  }

  // HIP 6.3.3 loads a code object with 2,000 kernels.
  void manyKernels() {
    const Strings program{built("tests/stress/load_module"), built("tests/stress/many_kernels.hsaco")};
    if (!std::filesystem::exists(program.front())) throw std::runtime_error("ROCm 6.3.3 is not installed");
    const auto m = sample(rounds_, [&] {
      const auto cpuSeconds = [](const Strings& command) { return measure(command).cpuSeconds; };
      const double plain = cpuSeconds(onRocr(program));
      const double recorded = cpuSeconds(recording(onRocr(program)));
      expectWhole();
      return Values{plain,
                    recorded,
                    cpuSeconds(hsareplay({"run", "--"}) + program),
                    cpuSeconds(hsareplay({"run", "--seed", "1", "--"}) + program),
                    cpuSeconds(hsareplay({"replay", traces_})),
                    traceBytes() / 1000};
    });
    table_.ratio("`record`: CPU time to load 2,000 kernels, against the program on ROCr", m[1], m[0], "s",
                 atMost(2));
    table_.ratio("`run`: the same", m[2], m[0], "s", atMost(2));
    table_.ratio("`run --seed`: the same", m[3], m[0], "s");
    table_.ratio("`replay`: the same", m[4], m[0], "s", atMost(2));
    table_.amount("The trace of that load", m[5], "KB", atMost(1000));
  }

  // All rounds at once.
  void polling() {
    std::vector<std::future<double>> sizes(rounds_);
    for (std::future<double>& size : sizes) {
      size = std::async(std::launch::async, [this] {
        const Figures own(table_, 1);
        measure(own.recording(loads({"poll", "60"})));
        return own.traceBytes() / 1000;
      });
    }
    table_.amount("A minute of polling one signal",
                  sample(rounds_, [&, next = sizes.begin()]() mutable { return Values{next++->get()}; })[0],
                  "KB", atMost(100));
  }

  // The recorder's own is counted whole, though the rings are in both processes.
  void memory() {
    const auto added = [&](const char* threads) {
      const Strings program = loads({"threads", threads});
      const Cost recorded = measure(recording(
          Strings{"sh", "-c", R"("$@"; grep VmHWM /proc/$PPID/status | tr -dc 0-9)", "-"} + program));
      const double recorder = std::stod(recorded.out) * 1024 / 1e6;
      const double rings = 2.1 * std::stod(threads);
      return recorder + std::max(recorded.megabytes - measure(program).megabytes - rings, 0.0);
    };
    const auto m = sample(rounds_, [&] { return Values{added("1"), added("33")}; });
    table_.amount("Memory that recording adds, with one thread", m[0], "MB", atMost(36));
    table_.amount("Memory that it adds for each further thread", (m[1] - m[0]) / 32, "MB", atMost(4));
  }

  void exploring() {
    constexpr int kSchedules = 1000;
    const std::vector<HangFixture> fixtures = HangFixture::all();
    const auto m = sample(rounds_, [&] {
      auto fixture = fixtures.begin();
      const auto rate = sample(static_cast<int>(fixtures.size()), [&] {
        return Values{kSchedules /
                      measure(onOneCore(fixture++->commandLine("explore", Form::Fixed,
                                                               {"--schedules", std::to_string(kSchedules)})))
                          .seconds};
      });
      return Values{medianOf(rate[0]), std::stod(measure(onOneCore({benchmark("bare_forks")})).out)};
    });
    table_.ratio("`explore` on the median hang fixture, on one core, against bare forks", m[0], m[1],
                 "a second", atLeast(0.5));
  }

  // The short trace is read several times, or a moment's noise would decide.
  void streaming() { stream({"replay", "info", "diagnose"}, 10); }
  void dumping() { stream({"dump"}, 1); }

  void width() {
    const std::array traces{keepTraceOf(loads({"launch", "500000", "256", "1"}), "narrow"),
                            keepTraceOf(loads({"launch", "500000", "100000", "1"}), "signals"),
                            keepTraceOf(loads({"launch", "500000", "256", "128"}), "queues")};
    Values events;
    for (const std::string& trace : traces) events.push_back(infoOf(trace)["events"]);
    for (const char* verb : kReaders) {
      const auto m = sample(rounds_, [&] {
        Values costs;
        for (std::size_t i = 0; i < traces.size(); ++i)
          costs.push_back(measure(hsareplay({verb, traces.at(i)}), false).seconds / events[i] * 1e9);
        return costs;
      });
      table_.ratio(fmt::format("`{}`: time per event with 100,000 signals, against 256", verb), m[1], m[0],
                   "ns", kNoGrowth);
      table_.ratio(fmt::format("`{}`: time per event with 128 queues, against 1", verb), m[2], m[0], "ns",
                   kNoGrowth);
    }
  }

  void results() { measureResults(table_, rounds_); }
  void playback() { measurePlayback(table_, rounds_); }

  // This build against the one in the build folder that BASELINE names, if it is set.
  void againstBaseline() {
    const char* baseline = std::getenv("BASELINE");
    if (baseline == nullptr) return;
    const auto compare = [&](const std::string& what, const char* unit, const auto& costIn) {
      const auto m = sample(rounds_, [&] { return Values{costIn(HSAREPLAY_BUILD_DIR), costIn(baseline)}; });
      table_.ratio(what + ", against the baseline build", m[0], m[1], unit, atMost(kNoSlower));
    };
    const auto verbIn = [](const std::string& build, const Strings& arguments) {
      return Strings{build + "/bin/hsareplay"} + arguments;
    };
    const auto recordIn = [&](const std::string& build, const Strings& command) {
      std::filesystem::remove_all(traces_);
      return measure(verbIn(build, Strings{"record", "-o", traces_, "--"} + command));
    };

    compare("A recorded call", "ns", [&](const std::string& build) -> double {
      const Strings program = onRocr({benchmark("call_costs"), "--benchmark_format=json"});
      return nlohmann::json::parse(recordIn(build, program).out)["benchmarks"][0]["cpu_time"];
    });
    compare("The writer's CPU time for 1,000,000 launches", "s", [&](const std::string& build) {
      const Cost cost = recordIn(build, hipLaunches(kMillion, 0));
      return cost.cpuSeconds - figureIn(cost, "process");
    });
    compare("100,000 launches under the trace agent", "s", [&](const std::string& build) {
      std::filesystem::remove_all(traces_);
      return measure(Strings{"env", "HSA_TOOLS_LIB=" + build + "/lib/hsareplay/libhsareplay-trace.so",
                             "HSAREPLAY_OUTPUT=" + traces_} +
                     hipLaunches(100'000, 0))
          .seconds;
    });
    compare("`explore`, 100 schedules of each hang fixture", "s", [&](const std::string& build) {
      double seconds = 0;
      for (const HangFixture& fixture : HangFixture::all(build))
        seconds +=
            measure(onOneCore(fixture.commandLine("explore", Form::Fixed, {"--schedules", "100"}))).seconds;
      return seconds;
    });
    const std::pair<const char*, std::string> traces[] = {
        {"HIP launches", keepTraceOf(hipLaunches(kMillion / 2, 0), "hip")},
        {"100,000 signals", keepTraceOf(loads({"launch", "500000", "100000", "1"}), "signals")}};
    for (const auto& trace : traces) {
      for (const char* verb : kReaders) {
        compare(fmt::format("`{}` on {}", verb, trace.first), "s", [&](const std::string& build) {
          return measure(verbIn(build, {verb, trace.second}), false).seconds;
        });
      }
    }
  }

 private:
  // Two runs of one build differ by up to a tenth.
  static constexpr double kNoSlower = 1.1;
  static constexpr int kMillion = 1'000'000;
  static constexpr std::array kReaders{"replay", "info", "dump", "diagnose"};
  // What caches alone may add.
  static constexpr Goal kNoGrowth{1.5};

  void stream(const Strings& verbs, int readings) {
    const std::string shorter = keepTraceOf(hipLaunches(kMillion, 0), "short");
    const std::string longer = keepTraceOf(hipLaunches(10 * kMillion, 0), "long");
    for (const std::string& verb : verbs) {
      const auto m = sample(rounds_, [&] {
        Cost one = measure(hsareplay({verb, shorter}), false);
        for (int i = 1; i < readings; ++i) one.seconds += measure(hsareplay({verb, shorter}), false).seconds;
        const Cost ten = measure(hsareplay({verb, longer}), false);
        return Values{ten.seconds, one.seconds / readings, ten.megabytes, one.megabytes};
      });
      table_.ratio(fmt::format("`{}`: time for 10,000,000 launches, against 1,000,000", verb), m[0], m[1],
                   "s", atMost(11));
      table_.ratio(fmt::format("`{}`: memory for them", verb), m[2], m[3], "MB",
                   atMost(std::min(1.2, 256 / medianOf(m[3]))));
    }
  }

  static std::string benchmark(const std::string& name) { return built("tests/benchmarks/" + name); }
  static Strings onRocr(const Strings& command) { return Strings{built("tests/simkfd/run")} + command; }
  static Strings onOneCore(const Strings& command) {
    return Strings{"taskset", "-c", std::to_string(::sched_getcpu())} + command;
  }
  static Strings hipLaunches(int count, int work) {
    return onRocr({benchmark("hip_launches"), std::to_string(count), std::to_string(work)});
  }
  static Strings loads(const Strings& arguments) {
    return onRocr(Strings{benchmark("hsa_loads"), built("tests/clients/kernel.hsaco")} + arguments);
  }
  static double figureIn(const Cost& cost, const char* key) { return nlohmann::json::parse(cost.out)[key]; }

  Strings recording(const Strings& command) const {
    std::filesystem::remove_all(traces_);
    return hsareplay({"record", "-o", traces_, "--"}) + command;
  }
  double traceBytes() const {
    return static_cast<double>(std::filesystem::file_size(trace::findOneTrace(traces_)));
  }
  nlohmann::json expectWhole() const {
    nlohmann::json info = infoOf(traces_);
    if (info["complete"] != true || info["missed_packets"] != 0)
      throw std::runtime_error("the recording is not whole");
    return info;
  }
  std::string keepTraceOf(const Strings& command, const std::string& name) const {
    measure(recording(command));
    expectWhole();
    std::filesystem::remove_all(folder_ / name);
    std::filesystem::rename(traces_, folder_ / name);
    return folder_ / name;
  }

  FigureTable& table_;
  const int rounds_;
  const TemporaryFolder folder_;
  const std::string traces_ = folder_ / "traces";
};

}  // namespace
}  // namespace hsareplay::test

int main(int argc, char** argv) try {
  using namespace hsareplay::test;
  const std::vector<std::pair<std::string, void (Figures::*)()>> groups{
      {"calls", &Figures::calls},         {"launches", &Figures::launches},
      {"whole-run", &Figures::wholeRun},  {"agent", &Figures::agent},
      {"kernels", &Figures::manyKernels}, {"polling", &Figures::polling},
      {"memory", &Figures::memory},       {"explore", &Figures::exploring},
      {"width", &Figures::width},         {"streaming", &Figures::streaming},
      {"spans", &Figures::spans},         {"ranks", &Figures::ranks},
      {"results", &Figures::results},     {"playback", &Figures::playback},
      {"dump", &Figures::dumping},        {"baseline", &Figures::againstBaseline}};
  const Strings names(argv + std::min(argc, 2), argv + argc);
  for (const std::string& name : names) {
    if (std::ranges::count(groups, name, [](const auto& group) { return group.first; }) == 0)
      throw std::runtime_error("there is no group " + name);
  }
  FigureTable table;
  Figures figures(table, argc > 1 ? std::max(std::stoi(argv[1]), 3) : 5);
  for (const auto& [name, group] : groups) {
    if (names.empty() || std::ranges::count(names, name) > 0) (figures.*group)();
  }
  return table.finish() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "figures: {}\n", error.what());
  return 2;
}
