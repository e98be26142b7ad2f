// RCP's application trace: a header, each thread's calls, the same calls' times, and then the packets.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "agents/base/common_settings.h"
#include "output/sectioned_file.h"

namespace hsareplay::agents {

class AtpFile {
 public:
  enum class Api : std::uint8_t { Hsa, OpenCl };

  // What follows a call's times, and is known only when the device has done its part.
  using Extras = std::shared_ptr<std::optional<std::string>>;

  struct Call {
    Word thread = 0;
    std::string_view name;  // Must outlive the file.
    std::string result;     // Empty for none.
    std::string arguments;
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    Extras extras{};
    std::string caller{};  // For the section of call stacks.
    std::string remark{};
  };

  // Throws Error.
  AtpFile(const output::OutputFolder& folder, const std::string& name, Api api,
          const CommonSettings& settings, bool hasCallers = false);

  void addHeader(std::string_view line);
  void addCall(const Call& call);
  void addPacket(std::string_view line) { file_.addLine(packets_, line); }

  // As SectionedFile::flush.
  bool flush(bool now);

 private:
  using Section = output::SectionedFile::Section;

  struct Thread {
    Section calls;
    Section times;
    Section callers;
    std::deque<std::pair<std::string, Extras>> heldTimes;  // From the first whose extras are not known.
  };

  void release(Thread& thread);
  output::SectionedFile::Parts layout() const;

  output::SectionedFile file_;
  const Api api_;
  const bool hasCallers_;
  std::string header_;
  std::map<Word, Thread> threads_;
  Section packets_;
  std::unordered_map<std::string_view, unsigned> rcpIds_;
};

}  // namespace hsareplay::agents
