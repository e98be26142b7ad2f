#include "replay/backend.h"

#include <dlfcn.h>

#include <atomic>

#include "rocm/installed_rocm.h"

namespace hsareplay::replay {
namespace {

// A real runtime can be neither told nor asked anything beyond its API.
class RealControl final : public protocol::Control {
 public:
  std::uint32_t threadNumber() override { return threads_++; }
  protocol::HangSnapshot snapshot() override {
    protocol::HangSnapshot snapshot;
    snapshot.threads.resize(threads_);
    for (std::uint32_t i = 0; i < snapshot.threads.size(); ++i)
      snapshot.threads[i].host = {.number = i, .wait = HostWait::Unseen};
    return snapshot;
  }
  void whileStill(const std::function<void()>& function) override { function(); }

  void setMachine(const trace::Machine& /*machine*/) override {}
  void setScript(const protocol::Script& /*script*/) override {}
  void beginSchedule() override {}
  void actFor(trace::EventId /*event*/, trace::Origin /*origin*/) override {}
  void number(Word /*handle*/, Word /*ordinal*/) override {}
  void labelPacket(Word /*queue*/, Word /*position*/, const trace::PacketLabel& /*label*/) override {}
  void holdPacket(Word /*queue*/, const trace::PacketLabel& /*packet*/, bool /*isTaken*/) override {}
  void markRival(Word /*queue*/, const trace::PacketLabel& /*packet*/) override {}
  void holdCopy(Word /*signal*/) override {}
  void timePacket(Word /*queue*/, const trace::PacketLabel& /*packet*/, Nanoseconds /*duration*/) override {}
  void timeCopy(Word /*signal*/, Nanoseconds /*duration*/) override {}
  void overlapCopy(trace::EventId /*entry*/, trace::EventId /*returned*/) override {}
  void raise(const protocol::RecordedGpuFault& /*recorded*/) override {}
  void awaitStall(bool /*hasNoRemedy*/) override {}
  void interrupt() override {}
  std::optional<protocol::Violation> violation() override { return std::nullopt; }
  bool callsAreWatched() override { return true; }
  Word digest() override { return 0; }
  Word dispatches() override { return 0; }

 private:
  std::atomic<std::uint32_t> threads_{0};
};

ApiEntries exportsOf(void* library) {
  ApiEntries api;
  for (const Function& function : kFunctions)
    api[function.id] = reinterpret_cast<Entry>(::dlsym(library, std::string(function.name).c_str()));
  return api;
}

}  // namespace

Backend loadMock(const std::string& library) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* control = handle != nullptr ? ::dlsym(handle, protocol::kControlSymbol) : nullptr;
  if (control == nullptr) throw Error(std::string("cannot load the mock runtime: ") + ::dlerror());
  return {exportsOf(handle), reinterpret_cast<protocol::ControlFunction*>(control)()};
}

Backend loadRocr() {
  std::string reason;
  for (const std::string& folder : {std::string(), rocmFolder() + "/lib/"}) {
    if (void* handle = ::dlopen((folder + "libhsa-runtime64.so.1").c_str(), RTLD_NOW | RTLD_GLOBAL))
      return {exportsOf(handle), new RealControl, true};
    if (reason.empty()) reason = ::dlerror();
  }
  throw Unsuitable("it has no ROCr: " + reason);
}

}  // namespace hsareplay::replay
