#include "tests/unit/controlled.h"

#include "mock_hsa/process/process.h"
#include "mock_hsa/scheduler/controlled_scheduler.h"
#include "rocm/api/thunks.h"
#include "trace/state/summary.h"

namespace hsareplay::test {
namespace {

// Earlier mocks may have threads blocked in them for good.
std::list<mock::Process>& mocks() {
  static auto& all = *new std::list<mock::Process>;
  return all;
}

struct ToLatestMock {
  template <FunctionId Id, class... Words>
  static Word call(Word /*caller*/, Words... words) {
    return mocks().back().call(describe(Id), {words...});
  }
  static Word callBatch(const Function& function, Word /*caller*/, const Args& arguments) {
    return mocks().back().callBatch(function, arguments);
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
  static const ApiEntries kEntries = makeThunks<ToLatestMock>();
  static const trace::Machine kMachine =
      summarize(trace::TraceSource::open(HSAREPLAY_FORMAT_1_TRACE)).machine;
  mock::Process& process = mocks().emplace_back(scheduler(), kEntries);
  process.setMachine(kMachine);
  return {kEntries, &process};
}

}  // namespace hsareplay::test
