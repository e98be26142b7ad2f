#include "output/growing_file.h"

#include <unistd.h>

#include "os/error.h"

namespace hsareplay::output {

GrowingFile::GrowingFile(const OutputFolder& folder, const std::string& name, std::string head,
                         std::string tail)
    : file_(folder.create(name)), buffer_(std::move(head)), tail_(std::move(tail)) {
  flush();
}

void GrowingFile::append(std::string_view text) {
  constexpr std::size_t kLargestBuffer = 256 << 10;
  if (!file_) return;
  buffer_ += text;
  if (buffer_.size() >= kLargestBuffer) flush();
}

void GrowingFile::flush() {
  if (!file_ || buffer_.empty()) return;
  try {
    file_.writeAt(written_, bytesOf(buffer_ += tail_));
    written_ += buffer_.size() - tail_.size();
  } catch (const Error& error) {
    if (::ftruncate(file_.descriptor(), static_cast<off_t>(written_)) == 0) [[maybe_unused]]
      const ssize_t closed =
          ::pwrite(file_.descriptor(), tail_.data(), tail_.size(), static_cast<off_t>(written_));
    file_ = {};
    reportLostFile(std::string(error.what()) + "; it ends here");
  }
  buffer_.clear();
}

}  // namespace hsareplay::output
