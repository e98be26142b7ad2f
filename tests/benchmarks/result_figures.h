// What it costs to record results, and to play them back.
#pragma once

#include "tests/benchmarks/table.h"

namespace hsareplay::test {

void measureResults(FigureTable& table, int rounds);
void measurePlayback(FigureTable& table, int rounds);

}  // namespace hsareplay::test
