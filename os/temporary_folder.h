#pragma once

#include <sys/random.h>

#include <filesystem>

#include "os/error.h"

namespace hsareplay {

// A new folder that only its owner can enter. The destructor removes it with all that it holds.
class TemporaryFolder {
 public:
  // Both throw Error. The first makes it in $TMPDIR, and the second makes a hidden one in `parent`.
  TemporaryFolder() : TemporaryFolder(systemFolder(), "hsareplay-") {}
  explicit TemporaryFolder(const std::filesystem::path& parent, const char* prefix = ".hsareplay-") {
    std::string name = std::filesystem::absolute(parent / prefix).concat("XXXXXX");
    if (::mkdtemp(name.data()) == nullptr) throw systemError("cannot write to the folder " + parent.string());
    path_ = name;
  }
  // Only picks a name in $TMPDIR that nobody can guess, for a folder that is seldom needed.
  struct OnlyNamed {};
  explicit TemporaryFolder(OnlyNamed /*tag*/) {
    std::uint64_t random = 0;
    if (::getrandom(&random, sizeof random, 0) < 0) throw systemError("cannot get a random name");
    std::error_code ignored;
    path_ = std::filesystem::absolute(systemFolder(), ignored) / ("hsareplay-" + std::to_string(random));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  // An absolute path, so that a child process may change its folder.
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  static const char* systemFolder() {
    const char* named = std::getenv("TMPDIR");
    return named != nullptr && *named != 0 ? named : "/tmp";
  }

  std::filesystem::path path_;
};

}  // namespace hsareplay
