#include "mock_hsa/runtime/shared_buffer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <vector>

#include "os/error.h"
#include "protocol/run_file.h"

namespace hsareplay::mock {
namespace {

constexpr Word kBufferMark = 0x6675'6264'6572'6873;
constexpr unsigned kDescriptorBits = 32;

struct Slice {
  Word start = 0;
  Word end = 0;
};

// `path` is /proc/PID/fd/N.
Word holderOf(const std::filesystem::path& path) {
  return std::stoull(path.parent_path().parent_path().filename()) << kDescriptorBits |
         std::stoull(path.filename());
}

// A new open file description, or none. A handle may be garbage, so no other kind of file is opened.
File openBuffers(const std::string& path, int access = O_RDWR) {
  std::error_code ignored;
  if (!std::filesystem::read_symlink(path, ignored)
           .native()
           .starts_with(std::string("/memfd:") + protocol::kSharedBuffersLabel))
    return {};
  File file(::open(path.c_str(), access | O_CLOEXEC), "the file of shared buffers");
  if (!file && (errno == EMFILE || errno == ENFILE)) throw systemError("cannot open " + file.name());
  return file;
}

File openBuffers(Word holder, int access = O_RDWR) {
  return openBuffers(
      fmt::format("/proc/{}/fd/{}", holder >> kDescriptorBits, static_cast<std::uint32_t>(holder)), access);
}

struct flock lockOf(short type, Slice slice) {
  return {type, SEEK_SET, static_cast<off_t>(slice.start), static_cast<off_t>(slice.end - slice.start), 0};
}

bool tryToLock(const File& file, short type, Slice slice) {
  struct flock lock = lockOf(type, slice);
  return ::fcntl(file.descriptor(), F_OFD_SETLK, &lock) == 0;
}

// Some part of the slice that another description has locked, if there is one.
std::optional<Slice> heldPartOf(const File& file, Slice slice) {
  struct flock lock = lockOf(F_WRLCK, slice);
  if (::fcntl(file.descriptor(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return Slice{static_cast<Word>(lock.l_start), static_cast<Word>(lock.l_start + lock.l_len)};
}

// False if something refers to a part of the slice.
bool tryToDiscard(const File& file, Slice slice) {
  if (!tryToLock(file, F_WRLCK, slice)) return false;
  ::fallocate(file.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(slice.start),
              static_cast<off_t>(slice.end - slice.start));
  tryToLock(file, F_UNLCK, slice);
  return true;
}

// Frees the buffers whose last reference went with its process or its descriptor.
void sweep(const File& file) {
  for (std::vector<Slice> left{{kPageBytes, file.size()}}; !left.empty();) {
    const Slice slice = left.back();
    left.pop_back();
    if (slice.start >= slice.end || tryToDiscard(file, slice)) continue;
    if (const std::optional<Slice> held = heldPartOf(file, slice))
      left.insert(left.end(), {{slice.start, held->start}, {held->end, slice.end}});
  }
}

Slice takeSlice(const File& file, Word bytes) {
  // This never shortens the file, as truncating it could while another process makes it longer.
  if (file.size() < kPageBytes) file.writeAt(kPageBytes - 1, Buffer(1));
  const Mapping header = Mapping::shared(file, kPageBytes, PROT_READ | PROT_WRITE);
  const Word start = kPageBytes + std::atomic_ref(*reinterpret_cast<Word*>(header.start())).fetch_add(bytes);
  return {start, start + bytes};
}

bool isZeroPage(Word page) {
  static constexpr std::array<std::uint8_t, kPageBytes> kZeroes{};
  return std::memcmp(toPointer<const void>(page), kZeroes.data(), kPageBytes) == 0;
}

}  // namespace

SharedBuffer::SharedBuffer(const File& file, Word place, const Trailer& trailer)
    : place_(place),
      trailer_(trailer),
      mapping_(Mapping::shared(file, trailer.description.size, PROT_READ | PROT_WRITE,
                               place - trailer.description.size)) {}

SharedBuffer::~SharedBuffer() {
  mapping_ = {};
  try {
    if (const File file = openBuffers(trailer_.holder))
      tryToDiscard(file, {place_ - description().size, place_ + kPageBytes});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a later sweep frees the pages.
  }
}

Word SharedBuffer::key() const {
  constexpr Word kOddMultiplier = 0x9e3779b97f4a7c15;
  return (place_ / kPageBytes + trailer_.namedHolder * kOddMultiplier) << 1 | 1;
}

IpcHandle SharedBuffer::handle() const {
  return {kBufferMark, trailer_.namedHolder, place_, description().size};
}

void SharedBuffer::mapOver(Word address, Word size, Word offset) const {
  // An old size of 0 asks for a second mapping of the same pages.
  if (::mremap(mapping_.start() + offset, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, toPointer<void>(address)) ==
      MAP_FAILED)
    throw systemError("cannot map a shared buffer");
}

// An allocation may be far larger than this machine's memory, so only the pages that were written are read.
void SharedBuffer::replace(Word address) const {
  constexpr Word kPresentOrSwapped = Word{3} << 62;
  const File pageMap(::open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC), "the page map");
  const Word pages = description().size / kPageBytes;
  std::vector<Word> states(std::min<Word>(pages, 1 << 16));
  for (Word first = 0; first < pages; first += states.size()) {
    states.assign(std::min<Word>(states.size(), pages - first), kPresentOrSwapped);
    if (pageMap)
      pageMap.readAt((address / kPageBytes + first) * sizeof(Word),
                     {reinterpret_cast<std::uint8_t*>(states.data()), states.size() * sizeof(Word)});
    for (Word i = 0; i < states.size(); ++i) {
      const Word offset = (first + i) * kPageBytes;
      if ((states[i] & kPresentOrSwapped) != 0 && !isZeroPage(address + offset))
        std::memcpy(mapping_.start() + offset, toPointer<const void>(address + offset), kPageBytes);
    }
  }
  mapOver(address, description().size);
}

// The file position travels with a descriptor, and says which buffer it is.
File SharedBuffer::openDescriptor() const {
  File file = openBuffers(trailer_.holder, O_RDONLY);
  if (!file || !tryToLock(file, F_RDLCK, {place_ - description().size, place_ + kPageBytes}) ||
      ::lseek(file.descriptor(), static_cast<off_t>(place_), SEEK_SET) < 0)
    throw systemError("cannot export a shared buffer");
  return file;
}

void SharedBuffers::useFileOfCommand(const std::string& path, bool isSeeded) {
  holder_ = holderOf(path);
  isSeeded_ = isSeeded;
}

std::shared_ptr<SharedBuffer> SharedBuffers::create(const SharedBuffer::Description& description) {
  File file = holder_ != 0 ? openBuffers(holder_) : File();
  if (!file) {
    ownFile_ = File::inMemory(protocol::kSharedBuffersLabel);
    useFileOfCommand(ownFile_.name(), false);
    file = File::open(ownFile_.name(), O_RDWR);
  }
  if (!std::exchange(hasSwept_, true)) sweep(file);
  Slice slice;
  // Another process's sweep may hold the slice for a moment.
  do {
    slice = takeSlice(file, description.size + kPageBytes);
  } while (!tryToLock(file, F_RDLCK, slice) && errno == EAGAIN);
  const SharedBuffer::Trailer trailer{kBufferMark, holder_, isSeeded_ ? 0 : holder_, description};
  file.writeAt(slice.end - kPageBytes, bytesOf(std::span(&trailer, 1)));
  return std::shared_ptr<SharedBuffer>(new SharedBuffer(file, slice.end - kPageBytes, trailer));
}

std::shared_ptr<SharedBuffer> SharedBuffers::referTo(const File& file, Word place) {
  if (!file || place % kPageBytes != 0 || place >= file.size()) return nullptr;
  SharedBuffer::Trailer trailer;
  const auto isThere = [&] {
    file.readAt(place, {reinterpret_cast<std::uint8_t*>(&trailer), sizeof trailer});
    return trailer.mark == kBufferMark && trailer.description.size < place;
  };
  if (!isThere()) return nullptr;
  const Slice slice{place - trailer.description.size, place + kPageBytes};
  // The last reference may go at any time until the lock is taken.
  if (!heldPartOf(file, slice) || !tryToLock(file, F_RDLCK, slice) || !isThere()) return nullptr;
  return std::shared_ptr<SharedBuffer>(new SharedBuffer(file, place, trailer));
}

std::shared_ptr<SharedBuffer> SharedBuffers::attach(const IpcHandle& handle) const {
  const auto [mark, holder, place, size] = handle;
  if (mark != kBufferMark) return nullptr;
  std::shared_ptr<SharedBuffer> buffer = referTo(openBuffers(holder != 0 ? holder : holder_), place);
  return buffer && buffer->handle() == handle ? buffer : nullptr;
}

std::shared_ptr<SharedBuffer> SharedBuffers::import(int descriptor) {
  const File file = openBuffers(fmt::format("/proc/thread-self/fd/{}", descriptor));
  return file ? referTo(file, static_cast<Word>(::lseek(descriptor, 0, SEEK_CUR))) : nullptr;
}

}  // namespace hsareplay::mock
