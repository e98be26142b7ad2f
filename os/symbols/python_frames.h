// The Python frames of another process's threads, from py-spy or else from pystack. Neither stops the
// process.
#pragma once

#include "os/symbols/symbolizer.h"

namespace hsareplay {

struct PythonFrames {
  std::map<std::int32_t, std::vector<Symbolizer::SourceFrame>> byThread;  // Innermost first.
  std::string problem;                                                    // Why there are none.
};

// Whether a function on a native stack shows that its thread runs Python.
inline bool isPythonsLoop(std::string_view function) { return function.starts_with("_PyEval_EvalFrame"); }

PythonFrames pythonFramesOf(pid_t process);

}  // namespace hsareplay
