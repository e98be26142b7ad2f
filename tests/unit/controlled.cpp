#include "tests/unit/controlled.h"

#include "mock_hsa/process.h"
#include "mock_hsa/scheduler/controlled_scheduler.h"
#include "trace/api_thunks.h"
#include "trace/summary.h"

namespace hsareplay::test {
namespace {

// Earlier mocks may have threads blocked in them for good.
std::list<mock::Process>& mocks() {
  static auto& all = *new std::list<mock::Process>;
  return all;
}

struct ToLatestMock {
  template <trace::FunctionId Id, class... Words>
  static trace::Word call(trace::Word /*caller*/, Words... words) {
    return mocks().back().call(trace::describe(Id), {words...});
  }
};

}  // namespace

mock::Scheduler& scheduler() { return *mock::ControlledScheduler::instance(); }

void nextSchedule() {
  static std::uint64_t seed = 0;
  mock::ControlledScheduler::instance()->reseed(seed++);
}

replay::Backend freshMock() {
  nextSchedule();
  static const trace::ApiEntries kEntries = trace::makeThunks<ToLatestMock>();
  static const trace::Machine kMachine =
      summarize(trace::TraceSource::open(HSAREPLAY_FORMAT_1_TRACE)).machine;
  mock::Process& process = mocks().emplace_back(scheduler(), kEntries);
  process.setMachine(kMachine);
  return {kEntries, &process};
}

}  // namespace hsareplay::test
