// Measures the figures of docs/performance.md, and prints its table.
// Usage: figures [ROUNDS [GROUP...]]
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <utility>
#include <vector>

#include "tests/benchmarks/measure.h"
#include "tests/hangs/catalogue.h"
#include "trace/format/trace_source.h"

namespace hsareplay::test {
namespace {

using Values = std::vector<double>;

class Figures {
 public:
  explicit Figures(int rounds) : rounds_(rounds) {}

  bool allAreMet() const { return allAreMet_; }

  void calls() {
    const Strings program = onRocr({benchmark("call_costs"), "--benchmark_format=json"});
    const auto nanoseconds = [](const Strings& command) {
      const nlohmann::json runs = nlohmann::json::parse(measure(command).out)["benchmarks"];
      return Values{runs[0]["cpu_time"], runs[1]["cpu_time"], runs[2]["cpu_time"]};
    };
    const Values added = mediansOf(rounds_, [&] {
      const Values plain = nanoseconds(program);
      const Values recorded = nanoseconds(recording(program));
      expectWhole();
      const Values lttng =
          nanoseconds(Strings{HSAREPLAY_SOURCE_DIR "/tests/benchmarks/with_lttng", folder_.path()} + program);
      return Values{recorded[0] - plain[0], recorded[1] - plain[1], lttng[0] - plain[0], plain[2]};
    });
    ratio("Added CPU time per call, against LTTng-UST", added[0], added[2], "ns", 0.2);
    ratio("The same on 2 threads at once, against 1", added[1], added[0], "ns", 1.3);
    ratio("Two fenced clock readings alone, against LTTng-UST", added[3], added[2], "ns", kNoGoal);
  }

  void launches() {
    const Strings program = hipLaunches(kMillion, 0);
    const Values m = mediansOf(rounds_, [&] {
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
    ratio("The launching thread's CPU time per HIP launch, against not recorded", m[0], m[1], "µs", 1.25);
    ratio("The writer's throughput on one core, against the launch loop's rate", m[2], m[3], "M events/s",
          -2);
    amount("Trace size per launch", m[4], "bytes", 20);
    ratio("Replay of 1,000,000 launches, against the program's own run", m[5], m[6], "s", 0.5);
  }

  void wholeRun() {
    const Strings program = hipLaunches(100'000, 50);
    const Values m = mediansOf(
        rounds_, [&] { return Values{measure(recording(program)).seconds, measure(program).seconds}; });
    expectWhole();
    ratio("A whole run with 50 µs of host work per launch, against not recorded", m[0], m[1], "s", 1.02);
  }

  void agent() {
    constexpr int kLaunches = 400'000;
    const Strings program = hipLaunches(kLaunches, 0);
    const Strings traced = Strings{"env", "HSA_TOOLS_LIB=" + built("lib/hsareplay/libhsareplay-trace.so"),
                                   "HSAREPLAY_OUTPUT=" + traces_} +
                           program;
    const Values m = mediansOf(rounds_, [&] {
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
    ratio("The trace agent's added CPU time per launch on the launching thread, against the recorder's", m[0],
          m[1], "µs", 5);
    ratio("The same in real time", m[2], m[3], "µs", 5);
    ratio("The same until the process has ended and all files are written", m[4], m[5], "µs", kNoGoal);
  }

  // All rounds at once.
  void polling() {
    std::vector<std::future<double>> sizes(rounds_);
    for (std::future<double>& size : sizes) {
      size = std::async(std::launch::async, [] {
        const Figures own(1);
        measure(own.recording(loads({"poll", "60"})));
        return own.traceBytes() / 1000;
      });
    }
    amount("A minute of polling one signal",
           mediansOf(rounds_, [&, next = sizes.begin()]() mutable { return Values{next++->get()}; })[0], "KB",
           100);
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
    const Values m = mediansOf(rounds_, [&] { return Values{added("1"), added("33")}; });
    amount("Memory that recording adds, with one thread", m[0], "MB", 36);
    amount("Memory that it adds for each further thread", (m[1] - m[0]) / 32, "MB", 4);
  }

  void exploring() {
    constexpr int kSchedules = 1000;
    const std::vector<HangFixture> fixtures = HangFixture::all();
    const Values m = mediansOf(rounds_, [&] {
      auto fixture = fixtures.begin();
      const Values rate = mediansOf(static_cast<int>(fixtures.size()), [&] {
        return Values{kSchedules /
                      measure(onOneCore(fixture++->commandLine("explore", Form::Fixed,
                                                               {"--schedules", std::to_string(kSchedules)})))
                          .seconds};
      });
      return Values{rate[0], std::stod(measure(onOneCore({benchmark("bare_forks")})).out)};
    });
    ratio("`explore` on the median hang fixture, on one core, against bare forks", m[0], m[1], "a second",
          -0.5);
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
      const Values m = mediansOf(rounds_, [&] {
        Values costs;
        for (std::size_t i = 0; i < traces.size(); ++i)
          costs.push_back(measure(hsareplay({verb, traces.at(i)}), false).seconds / events[i] * 1e9);
        return costs;
      });
      ratio(fmt::format("`{}`: time per event with 100,000 signals, against 256", verb), m[1], m[0], "ns",
            kNoGrowth);
      ratio(fmt::format("`{}`: time per event with 128 queues, against 1", verb), m[2], m[0], "ns",
            kNoGrowth);
    }
  }

 private:
  static constexpr int kMillion = 1'000'000;
  static constexpr std::array kReaders{"replay", "info", "dump", "diagnose"};
  // What caches alone may add.
  static constexpr double kNoGrowth = 1.5;
  static constexpr double kNoGoal = 0;

  void stream(const Strings& verbs, int readings) {
    const std::string shorter = keepTraceOf(hipLaunches(kMillion, 0), "short");
    const std::string longer = keepTraceOf(hipLaunches(10 * kMillion, 0), "long");
    for (const std::string& verb : verbs) {
      const Values m = mediansOf(rounds_, [&] {
        Cost one = measure(hsareplay({verb, shorter}), false);
        for (int i = 1; i < readings; ++i) one.seconds += measure(hsareplay({verb, shorter}), false).seconds;
        const Cost ten = measure(hsareplay({verb, longer}), false);
        return Values{ten.seconds, one.seconds / readings, ten.megabytes, one.megabytes};
      });
      ratio(fmt::format("`{}`: time for 10,000,000 launches, against 1,000,000", verb), m[0], m[1], "s", 11);
      ratio(fmt::format("`{}`: memory for them", verb), m[2], m[3], "MB", std::min(1.2, 256 / m[3]));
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

  // A bound below zero is a least ratio.
  void ratio(const std::string& what, double value, double baseline, const char* unit, double bound) {
    const double ratio = value / baseline;
    row(what, fmt::format("{:.4g} and {:.4g} {}", value, baseline, unit),
        baseline > 0 ? fmt::format("{:.3g}", ratio) : "", bound,
        bound < 0 ? value >= -bound * baseline : value <= bound * baseline);
  }
  void amount(const std::string& what, double value, const char* unit, double bound) {
    row(what, fmt::format("{:.3g} {}", value, unit), "", bound, value <= bound);
  }
  void row(const std::string& what, const std::string& measured, const std::string& ratio, double bound,
           bool isMet) {
    isMet = isMet || bound == kNoGoal;
    fmt::print("| {} | {} | {} | {}{} |\n", what, measured, ratio,
               bound == kNoGoal ? "" : fmt::format("{} {:.3g}", bound < 0 ? "≥" : "≤", std::abs(bound)),
               isMet ? "" : ", **missed**");
    static_cast<void>(std::fflush(stdout));
    allAreMet_ = allAreMet_ && isMet;
  }

  const int rounds_;
  const TemporaryFolder folder_;
  const std::string traces_ = folder_ / "traces";
  bool allAreMet_ = true;
};

}  // namespace
}  // namespace hsareplay::test

int main(int argc, char** argv) try {
  using namespace hsareplay::test;
  const std::vector<std::pair<std::string, void (Figures::*)()>> groups{
      {"calls", &Figures::calls},       {"launches", &Figures::launches}, {"whole-run", &Figures::wholeRun},
      {"agent", &Figures::agent},       {"polling", &Figures::polling},   {"memory", &Figures::memory},
      {"explore", &Figures::exploring}, {"width", &Figures::width},       {"streaming", &Figures::streaming},
      {"dump", &Figures::dumping}};
  const Strings names(argv + std::min(argc, 2), argv + argc);
  for (const std::string& name : names) {
    if (std::ranges::count(groups, name, [](const auto& group) { return group.first; }) == 0)
      throw std::runtime_error("there is no group " + name);
  }
  Figures figures(argc > 1 ? std::max(std::stoi(argv[1]), 1) : 5);
  fmt::print("| What | Measured | Ratio | Goal |\n|---|---|--:|---|\n");
  for (const auto& [name, group] : groups) {
    if (names.empty() || std::ranges::count(names, name) > 0) (figures.*group)();
  }
  return figures.allAreMet() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "figures: {}\n", error.what());
  return 2;
}
