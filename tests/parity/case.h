// How a parity case is written.
//
// A case expects nothing. It uses HSA and notes what it sees, and parity_test.cpp requires that the notes
// from the mock equal those from real ROCr. So a note must not hold an address, a handle or a time, and
// must not depend on a race.
//
//     PARITY_CASE(signal, destroy_null) { NOTE(hsa_signal_destroy({0})); }
//
// Cases share a process and its runtime, so each puts back what it changes. OK() and EXPECT() are for the
// steps that are not the point; if one fails on real ROCr, the case is broken and the test says so.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/clients/hsa_client.h"

namespace parity {

using namespace client;

enum Needs : unsigned {
  kNothing = 0,
  kRocr63 = 1,
  // A process in which hsa_init has not been called. client::start() calls it and finds the agents.
  kOwnProcess = 2,
  // No package has ROCr 7 or later, so later_rocr_test.cpp holds the notes that the mock must give.
  kLaterRocr = 4,
  // A machine with two GPUs, and a second process (peer_process.h). Both have called hsa_init, also with
  // kOwnProcess.
  kJob = 8,
};

// For cases that come from a table. The name is "group.behaviour".
void addCase(std::string name, unsigned needs, std::function<void()> body);

// The case under which notes are printed.
struct Case;
inline const Case* currentCase = nullptr;

// Runs its argument before main.
struct Registration {
  explicit Registration(void (*addCases)()) { addCases(); }
};

#define PARITY_CASE_WITH(needs, group, name)                          \
  struct group##_##name { /* NOLINT(readability-identifier-naming) */ \
    static void run();                                                \
    static inline const ::parity::Registration kRegistration{         \
        [] { ::parity::addCase(#group "." #name, needs, run); }};     \
  };                                                                  \
  void group##_##name::run()
#define PARITY_CASE(group, name) PARITY_CASE_WITH(::parity::kNothing, group, name)
#define PARITY_CASE_63(group, name) PARITY_CASE_WITH(::parity::kRocr63, group, name)
#define PARITY_CASE_LATER(group, name) PARITY_CASE_WITH(::parity::kLaterRocr, group, name)
#define PARITY_CASE_ALONE(group, name) PARITY_CASE_WITH(::parity::kOwnProcess, group, name)
#define PARITY_JOB_CASE(group, name) PARITY_CASE_WITH(::parity::kJob, group, name)
#define PARITY_JOB_CASE_63(group, name) PARITY_CASE_WITH(::parity::kJob | ::parity::kRocr63, group, name)

void note(std::string_view label, std::string_view value);
void note(std::string_view label, hsa_status_t status);
void noteNumber(std::string_view label, std::int64_t value);
void noteBytes(std::string_view label, const void* bytes, std::size_t count);

template <class Number>
  requires std::is_integral_v<Number> || std::is_enum_v<Number>
void note(std::string_view label, Number value) {
  noteNumber(label, static_cast<std::int64_t>(value));
}

#define NOTE(...) ::parity::note(#__VA_ARGS__, __VA_ARGS__)

// Or later.
bool isRocr63();

// A file that tests/parity/CMakeLists.txt builds, such as "kernel.hsaco".
std::string builtFile(std::string_view name);

// Find a function by name, in the library's exports or in the API table that tools get after hsa_init.
void* exported(const char* function);
void* fromToolTable(const char* function);

// Calls what the installed headers do not declare, or what is in the tools' table only. Pass each argument
// in the parameter's own width.
template <class Result = hsa_status_t, class... Arguments>
Result call(const char* function, Arguments... arguments) {
  void* entry = exported(function);
  if (entry == nullptr) entry = fromToolTable(function);
  EXPECT(entry != nullptr);
  return reinterpret_cast<Result (*)(Arguments...)>(entry)(arguments...);
}

}  // namespace parity
