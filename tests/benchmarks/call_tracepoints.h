// LTTng-UST's tracepoints for one call's entry and exit. LTTng reads this file several times.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER hsa
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/benchmarks/call_tracepoints.h"

#if !defined(HSAREPLAY_CALL_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define HSAREPLAY_CALL_TRACEPOINTS_H

#include <lttng/tracepoint.h>

// NOLINTBEGIN: LTTng's macros make the code.
LTTNG_UST_TRACEPOINT_EVENT(hsa, enter, LTTNG_UST_TP_ARGS(uint64_t, signal, int64_t, value),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, signal, signal)
                                                   lttng_ust_field_integer(int64_t, value, value)))
LTTNG_UST_TRACEPOINT_EVENT(hsa, leave, LTTNG_UST_TP_ARGS(int64_t, result),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int64_t, result, result)))
// NOLINTEND

#endif

#include <lttng/tracepoint-event.h>
