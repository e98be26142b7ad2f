// Everything that an agent writes into a process's folder.
#pragma once

namespace hsareplay::agents::files {

inline constexpr const char* kAtp = "trace.atp";
inline constexpr const char* kTimeline = "timeline.json";
inline constexpr const char* kApiTrace = "hsa_api_trace.csv";
inline constexpr const char* kKernelTrace = "kernel_trace.csv";
inline constexpr const char* kCopyTrace = "memory_copy_trace.csv";

inline constexpr const char* kCounterCollection = "counter_collection.csv";
inline constexpr const char* kCounterSources = "counter_sources.csv";
inline constexpr const char* kRcpCounters = "counters.hsa.csv";
inline constexpr const char* kRcpOccupancy = "kernels.occupancy";
inline constexpr const char* kOccupancy = "occupancy.csv";
inline constexpr const char* kIsaFolder = "isa";

// The first two are for a process that has the HSA trace too.
inline constexpr const char* kOpenClAtp = "opencl.atp";
inline constexpr const char* kOpenClTimeline = "opencl_timeline.json";
inline constexpr const char* kSamples = "samples.csv";

inline constexpr const char* kDebugReport = "debug_report.txt";
// Later captures of a run have "-2" and so on before the suffix.
inline constexpr const char* kCapture = "capture.rgp";

inline constexpr const char* kAll[] = {
    kAtp,         kTimeline,     kApiTrace,  kKernelTrace, kCopyTrace, kCounterCollection, kCounterSources,
    kRcpCounters, kRcpOccupancy, kOccupancy, kIsaFolder,   kOpenClAtp, kOpenClTimeline,    kSamples,
    kDebugReport, kCapture};

}  // namespace hsareplay::agents::files
