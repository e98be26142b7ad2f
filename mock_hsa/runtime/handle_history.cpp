#include "mock_hsa/runtime/handle_history.h"

#include <fmt/core.h>

#include "mock_hsa/runtime/memory.h"
#include "rocm/api/value_text.h"

namespace hsareplay::mock {
namespace {

// What a call is refused with when a handle of this type names nothing.
hsa_status_t statusForStale(Type type) {
  switch (type) {
    case Type::Address:
    case Type::VmemHandle: return HSA_STATUS_ERROR_INVALID_ALLOCATION;
    case Type::SignalGroup: return HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP;
    case Type::Queue: return HSA_STATUS_ERROR_INVALID_QUEUE;
    case Type::Reader: return HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER;
    case Type::CodeObject: return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
    case Type::Executable: return HSA_STATUS_ERROR_INVALID_EXECUTABLE;
    case Type::Symbol: return HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL;
    case Type::Image:
    case Type::Sampler: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    default: return HSA_STATUS_SUCCESS;
  }
}

}  // namespace

void HandleHistory::afterSuccess(const Function& function, const Args& args) {
  if (function.role != Role::Action) return;
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (!isOneOf<Usage::Created, Usage::Destroyed>(param.usage) || args[i] == 0 ||
        statusForStale(param.type) == HSA_STATUS_SUCCESS)
      continue;
    if (param.usage == Usage::Destroyed) {
      markDestroyed(param.type, args[i]);
      continue;
    }
    const Word handle = *toPointer<const Word>(args[i]);
    const Word size = param.type == Type::Address ? createdBytes(ApiCall::live(function, args)) : 1;
    records_.erase(records_.lower_bound({param.type, handle}),
                   records_.lower_bound({param.type, handle + size}));
    records_[{param.type, handle}] = {context_.site(), {}, size};
  }
}

void HandleHistory::markDestroyed(Type type, Word handle) {
  records_[{type, handle}].destroyed = context_.site();
}

void HandleHistory::report(const Function& function, const Key& key, const Record& record) {
  if (!context_.checksProtocol()) return;
  const bool isMemory = key.first == Type::Address;
  const std::string what = isMemory ? fmt::format("an allocation of {} bytes", record.size)
                                    : fmt::format("the {} {:#x}", nameOf(key.first), key.second);
  const char* ended = isMemory ? "freed" : "destroyed";
  context_.reportViolation(
      {rule::kUseAfterDestroy,
       fmt::format("{} is passed to {} after it was {}", what, function.name, ended),
       {{"created", record.created}, {ended, record.destroyed}, {"used", context_.site()}}});
}

void HandleHistory::afterRefusal(const Function& function, const Args& args, hsa_status_t status) {
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.form != Form::Value || statusForStale(param.type) != status) continue;
    if (const auto found = records_.find({param.type, args[i]});
        found != records_.end() && found->second.destroyed)
      return report(function, found->first, found->second);
  }
}

void HandleHistory::beforeCopy(const Function& function, const Args& args) {
  const auto check = [&](Word address) {
    const auto after = records_.upper_bound({Type::Address, address});
    if (after == records_.begin()) return;
    const auto& [key, record] = *std::prev(after);
    // The program's own heap may have taken the place since.
    if (key.first == Type::Address && record.destroyed && address - key.second < record.size &&
        (!isMapped(address) || (isQuarantined && isQuarantined(address)))) {
      report(function, key, record);
      throw Refusal{HSA_STATUS_ERROR_INVALID_ALLOCATION};
    }
  };
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.type != Type::Address || param.length(args) == 0) continue;
    if (param.form == Form::Value) check(args[i]);
    if (param.form == Form::Input)
      std::ranges::for_each(std::span(toPointer<const Word>(args[i]), param.length(args)), check);
  }
}

}  // namespace hsareplay::mock
