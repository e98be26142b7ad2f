// The folder of a job with many ranks, made from a recording of four.
#pragma once

#include <string>

namespace hsareplay::test {

// The middle rank gets the trace of rank 2 in `recorded`, and the others those of the other three. Only ranks
// and the world's size are changed, in the headers and in RCCL's calls.
void multiplyRanks(const std::string& recorded, std::uint32_t ranks, const std::string& folder);

}  // namespace hsareplay::test
