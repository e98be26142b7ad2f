// An attached debugger's view of the process: its waves, its code objects, and its pending events.
//
// As in the real library, a wave that is asked to stop counts as running until its event has been fetched,
// and can be resumed only when that has been processed. A wave that was stopped before the attach has no
// event.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "mock_hsa/dbgapi/kernel_waves.h"
#include "os/file.h"
#include "rocm/dbgapi/dbgapi.h"

namespace hsareplay::mock {

// Thrown from anywhere below a dbgapi function, whose result it becomes.
struct DbgapiFailure {
  dbgapi::Status status;
};

inline void demand(bool condition, dbgapi::Status otherwise = dbgapi::Status::InvalidArgument) {
  if (!condition) throw DbgapiFailure{otherwise};
}

class Attachment {
 public:
  struct Wave {
    std::shared_ptr<KernelWaves> kernel;
    Word ordinal = 0;
    Word pc = 0;
    bool isStopped = false;
    bool isSeenStopped = false;
    Word stopReasons = 0;
    Word event = 0;  // Of its stop, until that is processed.

    const KernelWaves::Place& place() const { return kernel->places()[ordinal]; }
  };
  struct Event {
    dbgapi::EventKind kind;
    Word wave = 0;
  };
  // Null if there is none.
  using FindDisassembler = std::function<const Disassembler*(const std::string& processor)>;

  Attachment(DebugPort& port, FindDisassembler findDisassembler);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment() { port_.detach(); }

  int notifier() const { return notifier_.descriptor(); }
  void setStop(bool DebuggerStops::* which, bool stops);

  // 0 if there is none.
  Word nextEvent();
  const Event& event(Word id) const;
  void markProcessed(Word id);

  std::vector<Word> listCode();
  const DebuggedCode& code(Word id) const;
  void noteCodeChanges();

  std::vector<Word> listWaves();
  Wave& wave(Word id);
  const Wave& stoppedWave(Word id);
  void stop(Word id);
  void resume(Word id, bool singleStep, bool deliversException);

 private:
  struct Kernel {
    std::shared_ptr<KernelWaves> waves;
    Word firstWave = 0;
    Word stoppedWaves = 0;
    bool deliversException = false;
  };

  void refresh();
  void addKernel(const RunningKernel& running);
  void trap(Kernel& kernel, const RunningKernel& running);
  void halt(Word id, Word reasons, bool hasEvent);
  void remove(Word id);
  Word post(Event event);
  void applyStops();

  DebugPort& port_;
  const FindDisassembler findDisassembler_;
  File notifier_;
  File notifierWriteEnd_;  // The pipe's other end.
  DebuggerStops stops_;
  DebuggerStops applied_;
  std::map<Word, Kernel> kernels_;
  std::map<Word, Wave> waves_;
  std::map<DebuggedCode, Word> codeIds_;
  std::map<Word, DebuggedCode> code_;
  std::map<Word, Event> events_;
  std::deque<Word> pending_;
  Word lastWave_ = 0;
  Word lastEvent_ = 0;
};

}  // namespace hsareplay::mock
