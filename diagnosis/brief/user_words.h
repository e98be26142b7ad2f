// A snapshot's threads and work as their programmer knows them: by HIP call, stream, kernel, file and line.
#pragma once

#include "diagnosis/report.h"
#include "diagnosis/wording.h"

namespace hsareplay::diagnosis {

class UserWords {
 public:
  using HangSnapshot = protocol::HangSnapshot;

  UserWords(const HangSnapshot& snapshot, const Wording& words) : snapshot_(snapshot), words_(words) {}

  // " at model.hip:41", " in solve in app", or empty.
  std::string at(const protocol::CallSite& site) const;
  std::string at(const HangSnapshot::Thread& thread) const;
  // "hipStreamSynchronize(stream 1) at model.hip:58". The call must have a span.
  std::string span(const protocol::CallSite& site) const;
  // " in hipStreamSynchronize(stream 1) at model.hip:58", " in flush at tool.cpp:12", or empty.
  std::string where(const HangSnapshot::Thread& thread) const;
  // ", in the system call read", or empty.
  static std::string systemCall(const HangSnapshot::Thread& thread);
  // ", during exit", ", inside hsa_shut_down", or empty.
  std::string phase(const HangSnapshot::Thread& thread) const;
  // "thread 0", "a stream's callback"
  std::string who(const HangSnapshot::Thread& thread) const;

  // "kernel solve_step, launched at model.hip:41,": it ends with a comma if it has one.
  std::string subject(const HangSnapshot::Work& work) const;
  // "queue#0[3] (barrier_and)", "copy#2"
  std::string slotOf(const HangSnapshot::Work& work) const;

  // "MPI_Barrier", or empty.
  std::string mpiCallOf(const HangSnapshot::Thread& thread) const;
  // "exchange at model.hip:60" for each frame of the program's, after the call of MPI if there is one.
  std::vector<std::string> ownFrames(const HangSnapshot::Thread& thread) const;

  // `label` is for a thread that runs no callback.
  std::vector<Brief::Line> linesOf(const HangSnapshot::Thread& thread, const char* label) const;
  std::vector<Brief::Line> linesOf(const HangSnapshot::Work& work) const;

  // Whether the thread is in HIP by its stack, though it has no span.
  bool lacksSpan(const HangSnapshot::Thread& thread) const;

 private:
  const Frame* usersFrame(const HangSnapshot::Thread& thread) const;
  std::string callOf(const HangSnapshot::Thread& thread) const;
  const HangSnapshot::Queue* queueOf(const HangSnapshot::Work& work) const;

  const HangSnapshot& snapshot_;
  const Wording& words_;
};

// " at model.hip:41", " from solve in app", or empty.
std::string placeOfCall(const protocol::CallSite& site, const Wording& words);
// A kernel's name without its signature, and short enough for a sentence.
std::string kernelName(const std::string& mangled);

// Whether the work is a kernel that the program or a tool wrote, and not one of HIP's own.
bool isUsersKernel(const protocol::HangSnapshot::Work& work);

}  // namespace hsareplay::diagnosis
