// HSA calls and packets, spelt as in RCP's .atp files.
#pragma once

#include "agents/base/ids.h"
#include "agents/hsa/machine.h"
#include "rocm/aql.h"

namespace hsareplay::agents {

class CallText {
 public:
  CallText(Ids& ids, const std::vector<Device>& devices) : ids_(ids), devices_(devices) {}

  // Must see every call that succeeds, even one that is filtered out.
  void observe(const Function& function, const Args& args);

  // What the arguments point to is read only if the call succeeded. `textLength` is that of an attribute
  // which has an attribute for its length.
  std::string arguments(const Function& function, const Args& args, bool succeeded, Word textLength);
  // For a batch that could not be split. The arguments are those of the C function.
  std::string batchArguments(const Function& function, const Args& arguments);
  std::string value(Type type, Word word);

  std::string packet(const AqlPacket& packet);

 private:
  std::string argument(const Function& function, std::size_t index, const Args& args, bool succeeded,
                       Word textLength);
  std::string elements(Type type, Bytes bytes);

  Ids& ids_;
  const std::vector<Device>& devices_;
  std::map<Word, Word> groupSizes_;
};

// The `textLength` for CallText::arguments, which this asks of the runtime.
Word lengthOfTextAttribute(const ApiEntries& api, const Function& function, Args args);

}  // namespace hsareplay::agents
