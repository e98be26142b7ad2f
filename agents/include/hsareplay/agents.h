/* What a program can ask of hsareplay's agents, and what a sampler library gives the OpenCL agent. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For every agent in the process, now or later. Link libhsareplay-switch.so, or look them up in any agent. */
void hsareplay_stop_profiling(void);
void hsareplay_resume_profiling(void);

/* A sampler defines these two. The first is called once, and returns how many names it has set. */
size_t hsareplay_sampler_names(const char* const** names);
/* Called on the program's thread before and after each traced call. One running total for each name. */
void hsareplay_sampler_read(uint64_t* values);

#ifdef __cplusplus
}
#endif
