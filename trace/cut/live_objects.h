// The calls that it takes to make again all that is alive: those that created each object, and those that set
// it up.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "trace/cut/kept_event.h"

namespace hsareplay::trace {

class LiveObjects {
 public:
  void observe(const NestedEvent& nested);

  bool hasRuntime() const { return !initializations_.empty(); }

  // In their recorded order.
  void restate(const EventSink& sink) const;

 private:
  // A call, and the details that followed it.
  struct Record {
    EventId id;
    Tap tap;
    std::vector<KeptEvent> events{};
    // What made its arguments, which may be gone by now, as a reader is once its code is loaded.
    std::vector<std::shared_ptr<const Record>> needs{};
  };
  using RecordPtr = std::shared_ptr<Record>;
  struct Object {
    Word size = 1;
    std::vector<RecordPtr> makers;  // One for each tap that saw it made.
    std::map<Word, RecordPtr> settings;
  };
  using Key = std::pair<Type, Word>;

  // Two kinds of object that have no type of their own.
  static constexpr Type kLock = Type::Opaque;
  static constexpr Type kMapping = Type::Void;

  void observeSuccess(const NestedEvent& nested);
  void observeDetail(const NestedEvent& nested);
  bool destroy(const OpenCall& call);
  bool create(const NestedEvent& nested);
  void set(const NestedEvent& nested);
  Object* find(Type type, Word value);
  RecordPtr keep(const NestedEvent& returned);

  std::vector<RecordPtr> initializations_;
  std::vector<RecordPtr> machine_;
  Object runtime_;
  std::map<Key, Object> objects_;
  // A later load may name any of them.
  std::vector<RecordPtr> codeBlobs_;
  std::map<ThreadId, KeptEvent> threads_;
  struct Latest {
    std::weak_ptr<Record> call;
    std::optional<KeptEvent> code;  // The thread's last Content, if that was of code.
  };
  std::map<ThreadId, Latest> latest_;
};

}  // namespace hsareplay::trace
