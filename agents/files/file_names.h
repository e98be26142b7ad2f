#pragma once

namespace hsareplay::agents::files {

inline constexpr const char* kAll[] = {"trace.atp",
                                       "timeline.json",
                                       "hsa_api_trace.csv",
                                       "kernel_trace.csv",
                                       "memory_copy_trace.csv",
                                       "counter_collection.csv",
                                       "counter_sources.csv",
                                       "counters.hsa.csv",
                                       "kernels.occupancy",
                                       "occupancy.csv",
                                       "isa",
                                       "opencl.atp",
                                       "opencl_timeline.json",
                                       "samples.csv",
                                       "debug_report.txt",
                                       "capture.rgp"};

}  // namespace hsareplay::agents::files
