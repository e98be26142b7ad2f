// The writer that a process starts for itself when it has no recorder.
#pragma once

#include <functional>
#include <string>

namespace hsareplay::capture {

// Its parent's request is on kWriterDescriptor. It returns at once, and a child goes on until the program has
// ended.
void serveParent(const std::string& folder, const std::string& keepLast,
                 const std::function<void(const std::string&)>& warn);

}  // namespace hsareplay::capture
