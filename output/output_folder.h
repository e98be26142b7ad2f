// Where one process's files go: a subfolder of the output folder, named for the process.
//
// The hsareplay command also names a roster, a folder in which each process enters itself. The first then
// writes into the output folder itself, and the command moves its files if others have come.
#pragma once

#include <functional>
#include <string>

#include "os/file.h"

namespace hsareplay::output {

// The folder to write into, and the value of that variable which means that no file is kept.
inline constexpr const char* kOutputVariable = "HSAREPLAY_OUTPUT";
inline constexpr std::string_view kNoOutput = "/dev/null";

// A name for the process, in place of one from its program, host and id.
inline constexpr const char* kProcessNameVariable = "HSAREPLAY_OUTPUT_NAME";

inline constexpr const char* kRosterVariable = "HSAREPLAY_ROSTER";
// In a roster: a link to the first process's name. The others have a link of their own name.
inline constexpr const char* kFirstInRoster = ".first";

// A line on stderr.
void warn(std::string_view message);
// The same, unless the line has been written before.
void warnOnce(const std::string& message);

// Reports that a file cannot be written any further: to the listener if one is set, or else with warn().
void reportLostFile(const std::string& message);
void onFileLost(void (*listener)(const char* message));

class OutputFolder {
 public:
  // Creates it. Throws Error.
  OutputFolder();

  bool keepsFiles() const { return static_cast<bool>(folder_); }

  // Creates an empty file, open for reading too. This and the next two throw Error.
  File create(const std::string& name) const;
  // Creates a temporary file that has no name.
  File createScratch() const;
  // Readers see the old file or the new one, never a part.
  void replace(const std::string& name, const std::function<void(const File&)>& write) const;

  // The path of a file that one run of the program leaves for the next.
  static std::string sharedPath(const std::string& name);

 private:
  File folder_;
};

}  // namespace hsareplay::output
