#include "tests/reproduce/reproduce_fixture.h"

#include <sys/wait.h>

#include <csignal>

namespace hsareplay::test {

TraceBuilder ReproduceFixture::withQueue() {
  TraceBuilder trace = TraceBuilder::onMachineOf(HSAREPLAY_FORMAT_1_TRACE);
  const Machine machine = summarize(trace.source({})).machine;
  fb::QueueInfoT info;
  for (const fb::EntityT& entity : machine.entities) {
    if (domainOf(entity) == Domain::Agent) info.agent = entity.handle;
  }
  info.queue = kQueue;
  info.doorbell = kDoorbell;
  info.size = 64;
  trace.call(FunctionId::hsa_queue_create, {info.agent, info.size, 0, 0, 0, 0, 0, 1}, 0, kQueue)
      .add(Kind::Detail, FunctionId::None, {}, packDetail(info));
  return trace;
}

void ReproduceFixture::addBarrier(TraceBuilder& trace, Word index, Word dependency, Word completion) {
  constexpr Word kHeader = 0x103;
  trace.call(FunctionId::hsa_queue_add_write_index_relaxed, {kQueue, 1}, index)
      .enter(FunctionId::hsa_signal_store_relaxed, {kDoorbell, index})
      .add(Kind::Packet, FunctionId::None, {kQueue, index, kHeader, dependency, 0, 0, 0, 0, 0, completion})
      .leave(FunctionId::hsa_signal_store_relaxed);
}

std::string ReproduceFixture::saveComplete(const TraceBuilder& trace) const {
  writeFile(folder_ / "input.hsatrace", textOf(encodeTrace(trace.events(), endingWith(fb::Reason::Exited))));
  return folder_ / "input.hsatrace";
}

std::string ReproduceFixture::saveStuck(TraceBuilder trace) const {
  trace.sweepFor(2 * Summary::kStuckAfter);
  writeFile(folder_ / "input.hsatrace",
            textOf(encodeTrace(trace.events(), endingWith(fb::Reason::Signalled, SIGKILL))));
  return folder_ / "input.hsatrace";
}

void ReproduceFixture::recordUntilStuck(const Strings& command, const std::string& folder,
                                        const Strings& variables) const {
  Running recorder(onRocr(hsareplay({"record", "-o", folder, "--"}) + command, variables));
  const auto isStuck = [&] {
    const Result info = run(hsareplay({"info", folder, "--json"}));
    return info.status == 0 && nlohmann::json::parse(info.out)["stuck"] == true;
  };
  while (!isStuck()) {
    siginfo_t ended{};
    ::waitid(P_PID, recorder.pid(), &ended, WEXITED | WNOHANG | WNOWAIT);
    ASSERT_EQ(ended.si_pid, 0) << "it did not hang: " << recorder.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  ::kill(recorder.child(), SIGKILL);
  ASSERT_EQ(recorder.wait().status, 128 + SIGKILL);
}

std::string ReproduceFixture::exportAndCompile(const std::string& trace) const {
  const Result exported = run(hsareplay({"export", "--cpp", trace, "-o", source_}));
  EXPECT_EQ(exported.status, 0) << exported;
  const std::string headers = version_ == "63" ? HSAREPLAY_ROCM63 "/include" : HSAREPLAY_HSA_INCLUDE;
  const Result compiled = run({HSAREPLAY_CXX, "-std=c++17", "-Wall", "-Wextra", "-I", headers, source_, "-o",
                               folder_ / "exported", HSAREPLAY_ROCR52, "-pthread"});
  EXPECT_EQ(compiled.status, 0);
  EXPECT_EQ(compiled.err, "");
  return folder_ / "exported";
}

}  // namespace hsareplay::test
