// A call of a trace, in the form that rocm/api/decoding.h reads.
#pragma once

#include "rocm/api/decoding.h"
#include "trace/format/pointees.h"

namespace hsareplay::trace {

// `inputs` is the data of the call's Enter event, and `outputs` the data of its Return.
inline ApiCall recordedCall(const Function& function, std::span<const Word> args, Bytes inputs,
                            Bytes outputs = {}) {
  ApiCall call{function, args};
  if (function.valuesOnly) return call;
  const Pointees read = Pointees::inputs(function, inputs);
  const Pointees written = Pointees::outputs(function, outputs);
  for (std::size_t i = 0; i < function.arity; ++i)
    call.pointees[i] = function.storage[i].isInput() ? read[i] : written[i];
  return call;
}

}  // namespace hsareplay::trace
