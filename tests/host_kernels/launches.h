// The arguments that launches.hip and its host kernels share.
#pragma once

struct Buffers {
  int* registered;
  int** table;
  int* pinned;
};

// What the host kernel for `act` does.
enum class KernelAction : int {
  UseThreads,
  Sleep,
  NeverFinish,
  WaitInVain,
  Fault,
  Crash,
  Throw,
  Exit,
  ReadWrongSize,
  ReadMissingArgument,
  CallHsa,
  PrintWhileProgramHoldsStdout,
};
