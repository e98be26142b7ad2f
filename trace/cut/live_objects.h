// The calls that create all the live objects again: those that created each one, and those that set it up.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "trace/format/kept_event.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

class LiveObjects {
 public:
  // The state must have observed the event.
  void observe(const NestedEvent& nested, const TraceState& state);

  bool hasRuntime() const { return !initializations_.empty(); }

  // Gives the calls in their recorded order.
  void restate(const std::function<void(const Event&)>& sink) const;

 private:
  // A call, and the details that followed it.
  struct Record {
    EventId id;
    Tap tap;
    std::vector<KeptEvent> events{};
    // The calls that created the arguments. Those may be gone, as a reader is once its code is loaded.
    std::vector<std::shared_ptr<const Record>> needs{};
  };
  using RecordPtr = std::shared_ptr<Record>;
  struct Object {
    std::vector<RecordPtr> makers;       // The creating call, on each tap that saw it.
    std::map<Word, RecordPtr> settings;  // A later call with the same key replaces an earlier one.
  };

  void observeSuccess(const NestedEvent& nested, const TraceState& state);
  void observeDetail(const NestedEvent& nested);
  void set(const NestedEvent& nested, const TraceState& state);
  Object* find(Type type, Word value, const TraceState& state);
  RecordPtr keep(const NestedEvent& returned, const TraceState& state);

  std::vector<RecordPtr> initializations_;
  std::vector<RecordPtr> machine_;
  Object runtime_;
  std::map<ObjectId, Object> objects_;
  // All recorded code is kept, because a later load may name it by its hash.
  std::vector<RecordPtr> codeBlobs_;
  std::map<ThreadId, KeptEvent> threads_;
  struct Latest {
    std::weak_ptr<Record> call;
    std::optional<KeptEvent> code;  // The thread's last Content, if that was of code.
  };
  std::map<ThreadId, Latest> latest_;
};

}  // namespace hsareplay::trace
