// Runs a command under one schedule after another, each in a fresh process, until one fails.
#pragma once

#include "harness/supervision/supervisor.h"

namespace hsareplay::harness {

struct SearchOptions {
  std::uint64_t firstSeed = 0;
  std::uint64_t schedules = 0;  // Over all shards.
  std::uint64_t shard = 0;      // It takes every schedule whose number leaves this remainder.
  std::uint64_t shards = 1;
  std::optional<protocol::Strategy> strategy;
  unsigned jobs = 1;
  // Told now and then how many have run, of how many.
  std::function<void(std::uint64_t, std::uint64_t)> onProgress;
};

struct SearchResult {
  diagnosis::Report report;
  std::optional<protocol::Schedule> failing;
  std::string output;  // The end of what the failing run printed.
};

// `supervised` needs a time limit. The failure is the one with the lowest seed, however many jobs there are.
// Throws Error.
SearchResult search(Supervised supervised, const SearchOptions& options);

}  // namespace hsareplay::harness
