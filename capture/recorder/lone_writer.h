// The writer that a process starts for itself when it has no recorder.
#pragma once

#include <functional>
#include <string>

namespace hsareplay::capture {

// The program's request is on kWriterDescriptor. This returns at once, and a child goes on until the program
// has ended.
void serveParent(const std::string& folder, const std::string& keepLast,
                 const std::function<void(const std::string&)>& warn);

}  // namespace hsareplay::capture
