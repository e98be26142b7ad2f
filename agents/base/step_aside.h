// What an agent does when it cannot go on, for example without memory or disk space: it warns once, collects
// and writes nothing more, and keeps doing only what the program's work depends on. A library holds one
// agent, so the state is the library's.
//
// All of an agent's own work runs inside one of the two attempt functions. A call that is passed on for the
// program stays outside them: it must be made exactly once, and an exception in it is the program's own.
#pragma once

#include <exception>

namespace hsareplay::agents {

bool hasSteppedAside();

// Neither allocates.
void stepAside(const char* reason);
void stepAside(const std::exception& error);

// For work that is still needed after the agent has stepped aside. Returns whether the work was completed.
template <class Work>
bool attemptAnyway(Work&& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    stepAside(error);
    return false;
  }
}

// Skips the work once the agent has stepped aside, since a failure may have left its records half changed.
template <class Work>
bool attempt(Work&& work) {
  return !hasSteppedAside() && attemptAnyway(work);
}

}  // namespace hsareplay::agents
