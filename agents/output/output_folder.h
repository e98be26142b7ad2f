// Where one process's files go: a subfolder of the output folder, named for the process.
//
// The hsareplay command also names a roster, a folder in which each process enters itself. The first then
// writes into the output folder itself, and the command moves its files if others have come.
#pragma once

#include <functional>
#include <string>

#include "trace/file.h"

namespace hsareplay::agents {

inline constexpr const char* kRosterVariable = "HSAREPLAY_ROSTER";
// In a roster: a link to the first process's name. The others have a link of their own name.
inline constexpr const char* kFirstInRoster = ".first";

// A line on stderr.
void warn(std::string_view message);

class OutputFolder {
 public:
  // Creates it. Throws Error.
  OutputFolder();

  bool keepsFiles() const { return static_cast<bool>(folder_); }

  // Empty, and open for reading too. All three throw Error.
  trace::File create(const std::string& name) const;
  // With no name.
  trace::File createScratch() const;
  // Readers see the old file or the new one, never a part.
  void replace(const std::string& name, const std::function<void(const trace::File&)>& write) const;

  // For what one run of a program leaves to the next.
  static std::string sharedPath(const std::string& name);

 private:
  trace::File folder_;
};

}  // namespace hsareplay::agents
