#include "os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/error.h"

namespace hsareplay {

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::inMemory(const char* label) {
  const int descriptor = ::memfd_create(label, MFD_CLOEXEC);
  if (descriptor < 0) throw systemError("cannot create a file in memory");
  return {descriptor, "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(descriptor)};
}

File File::open(const std::string& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) throw systemError(((flags & O_CREAT) != 0 ? "cannot create " : "cannot open ") + path);
  return {descriptor, path};
}

std::uint64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) throw systemError("cannot examine " + name_);
  return static_cast<std::uint64_t>(status.st_size);
}

std::size_t File::readAt(std::uint64_t offset, std::span<std::uint8_t> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    const ssize_t got =
        ::pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw systemError("cannot read " + name_);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return done;
}

std::string File::text(std::uint64_t most) const {
  const std::uint64_t end = size();
  std::string text(std::min(end, most), '\0');
  text.resize(readAt(end - text.size(), {reinterpret_cast<std::uint8_t*>(text.data()), text.size()}));
  return text;
}

void File::writeAt(std::uint64_t offset, Bytes bytes) const {
  // At this limit the system would send SIGXFSZ, which ends the program that a library of ours runs in.
  rlimit largest{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &largest);
  for (std::size_t done = 0; done < bytes.size();) {
    if (offset + done >= largest.rlim_cur) throw systemError("cannot write " + name_, EFBIG);
    const ssize_t put =
        ::pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno != EINTR) throw systemError("cannot write " + name_);
    if (put > 0) done += static_cast<std::size_t>(put);
  }
}

void File::truncate(std::uint64_t size) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw systemError("cannot resize " + name_);
}

Mapping::~Mapping() {
  if (start_ != nullptr) ::munmap(start_, size_);
}

Mapping Mapping::shared(const File& file, std::size_t size, int protection, std::uint64_t offset) {
  void* start = ::mmap(nullptr, size, protection, MAP_SHARED, file.descriptor(), static_cast<off_t>(offset));
  if (start == MAP_FAILED) throw systemError("cannot map " + file.name());
  return {start, size};
}

Mapping Mapping::lazy(std::size_t size) {
  void* start =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? Mapping{} : Mapping{start, size};
}

}  // namespace hsareplay
