#include "capture/tap/calls/call_recorder.h"

#include <hsa/hsa.h>

#include <optional>

#include "capture/tap/calls/callbacks.h"
#include "rocm/api/attributes.h"
#include "trace/format/pointees.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

Bytes pointeeAt(Word address, Type type, Word count) {
  if (address == 0) return {};
  return {toPointer<const std::uint8_t>(address),
          std::min(count, kMaxPointeeBytes / sizeOf(type)) * sizeOf(type)};
}

}  // namespace

void logUnseenInit(ThreadLog& log) {
  CallScope(log, Kind::Enter, Origin::Program, trace::Tap::Upper, describe(FunctionId::hsa_init), {})
      .end(HSA_STATUS_SUCCESS);
}

Word CallRecorder::record(ThreadLog& log, Origin origin, const Function& function, Args& args,
                          Word (*invoke)(void*, const Args&), void* callable) {
  Args words{};
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.keepsValue()) args[i] = narrowed(param.type, args[i]);
    words[i] = param.keepsValue() ? args[i] : Word{args[i] != 0};
  }
  std::optional<CallbackWrap> callback;
  log.guard([&] {
    if (const Word number = callback.emplace(logs_, function, origin, tap_, args).number())
      words[function.callbackParam] = number;
    appendInputs(log.scratch, function, args);
  });
  CallScope scope(log, Kind::Enter, origin, tap_, function, std::span(words).first(function.arity),
                  log.scratch);
  // In the child of a fork, the sampler may have held the signals' lock.
  const bool keepsTrack = !logs_.abandoned();
  if (keepsTrack) signals_.beforeCall(function, args);
  const Word result = invoke(callable, args);
  if (!function.succeeded(result)) {
    scope.end(result);
    return result;
  }
  if (callback) callback->keep();
  log.guard([&] { appendOutputs(log.scratch, function, args); });
  scope.end(result, log.scratch);
  // ROCr has ways round the table, and so has a tool that no tap lies beneath: their signals may go unseen.
  if (keepsTrack && origin != Origin::Runtime && (origin == Origin::Program || tap_ == trace::Tap::Lower))
    log.guard([&] { signals_.afterSuccess(function, args); });
  return result;
}

void CallRecorder::appendInputs(Buffer& data, const Function& function, const Args& args) const {
  data.clear();
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (!param.isInput()) continue;
    Word count = param.length(args);
    if (param.perGroupMember) count = signals_.membersOf(function.argument(args, Usage::Awaited));
    if (param.form == Form::Text && args[i] != 0)
      count = strnlen(toPointer<const char>(args[i]), kMaxPointeeBytes);
    // The runtime refuses a negative count before it reads the array.
    if (count > std::numeric_limits<std::int32_t>::max()) count = 0;
    appendPointee(data, pointeeAt(args[i], param.type, count));
  }
}

Bytes CallRecorder::attributeWritten(const Function& function, std::size_t param, const Args& args) const {
  const std::size_t selector = function.storage[param].lengthParam;
  const AttributeInfo* info = findAttribute(function.storage[param].domain, args[selector]);
  // A code object's URI is a path, and not one that replay could use.
  if (info == nullptr || (info->lengthAttribute && info->check == Check::Timing)) return {};
  Word length = 0;
  if (info->lengthAttribute) {
    Args query = args;
    query[selector] = *info->lengthAttribute;
    query[param] = toWord(&length);
    runtime_.call(function, query);
  }
  return attributeAt(*info, toPointer<const void>(args[param]), std::min(length, kMaxPointeeBytes));
}

void CallRecorder::appendOutputs(Buffer& data, const Function& function, const Args& args) const {
  Bytes attribute;
  if (function.arity > 0 && function.params().back().form == Form::Attribute && args[function.arity - 1] != 0)
    attribute = attributeWritten(function, function.arity - 1, args);
  data.clear();
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.form == Form::Attribute) appendPointee(data, attribute);
    if (param.form != Form::Output) continue;
    const Word count = param.type == Type::Opaque      ? 0
                       : param.usage == Usage::Created ? 1
                                                       : param.length(args);
    appendPointee(data, pointeeAt(args[i], param.type, count));
  }
}

}  // namespace hsareplay::capture
