// Owners of a file descriptor and of a mapping.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>

#include "os/types.h"

namespace hsareplay {

// Failures throw Error and name the file.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept : descriptor_(other.release()), name_(std::move(other.name_)) {}
  File& operator=(File other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(name_, other.name_);
    return *this;
  }
  ~File();

  // A new file is readable by its owner only.
  static File open(const std::string& path, int flags);

  // Other processes can open it by its name for as long as it stays open here.
  static File inMemory(const char* label);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  int release() { return std::exchange(descriptor_, -1); }

  std::uint64_t size() const;
  // Fills `into` unless the file ends first, and returns the bytes read.
  std::size_t readAt(std::uint64_t offset, std::span<std::uint8_t> into) const;
  // The whole file, or its last bytes if it has more than `most`.
  std::string text(std::uint64_t most = UINT64_MAX) const;
  void writeAt(std::uint64_t offset, Bytes bytes) const;
  void truncate(std::uint64_t size) const;

 private:
  int descriptor_ = -1;
  std::string name_;
};

class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept : start_(std::exchange(other.start_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  // May reach beyond the file's end, into space that the file gains later.
  static Mapping shared(const File& file, std::size_t size, int protection, std::uint64_t offset = 0);
  // Zeroes that cost memory only where they are written. Empty if there is no such address space.
  static Mapping lazy(std::size_t size);

  explicit operator bool() const { return start_ != nullptr; }
  std::uint8_t* start() const { return start_; }
  std::size_t size() const { return size_; }

 private:
  Mapping(void* start, std::size_t size) : start_(static_cast<std::uint8_t*>(start)), size_(size) {}

  std::uint8_t* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace hsareplay
