#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) expectAt(condition, __LINE__, #condition)

inline void expectAt(bool condition, int line, const char* text) {
  if (condition) return;
  static_cast<void>(fprintf(stderr, "FAIL line %d: %s\n", line, text));
  exit(1);
}
