// HSA calls and packets, spelt as in RCP's .atp files.
#pragma once

#include "agents/base/ids.h"
#include "agents/hsa/machine.h"
#include "trace/aql.h"

namespace hsareplay::agents {

class CallText {
 public:
  CallText(Ids& ids, const std::vector<Device>& devices) : ids_(ids), devices_(devices) {}

  // For every call that succeeds, written down or not.
  void observe(const trace::Function& function, const trace::Args& args);

  // What the arguments point to is read only if the call succeeded. `textLength` is that of an attribute
  // which has an attribute for its length.
  std::string arguments(const trace::Function& function, const trace::Args& args, bool succeeded,
                        Word textLength);
  std::string value(trace::Type type, Word word);

  std::string packet(const trace::AqlPacket& packet);
  static std::string_view packetType(const trace::AqlPacket& packet);

 private:
  std::string argument(const trace::Function& function, std::size_t index, const trace::Args& args,
                       bool succeeded, Word textLength);
  std::string elements(trace::Type type, trace::Bytes bytes);

  Ids& ids_;
  const std::vector<Device>& devices_;
  std::map<Word, Word> groupSizes_;
};

// What `textLength` is to be. It asks the runtime.
Word lengthOfTextAttribute(const ApiEntries& api, const trace::Function& function, trace::Args args);

}  // namespace hsareplay::agents
