/* Host kernels: functions of yours that stand in for GPU kernels. docs/kernels.md is the manual.
 *
 *   #include <hsareplay/host_kernels.h>
 *
 *   // __global__ void saxpy(int n, float a, const float* x, float* y)
 *   HSAREPLAY_KERNEL(saxpy) {
 *     int n = HSAREPLAY_VALUE(launch, 0, int);
 *     float a = HSAREPLAY_VALUE(launch, 1, float);
 *     const float* x = HSAREPLAY_POINTER(launch, 2, float);
 *     float* y = HSAREPLAY_POINTER(launch, 3, float);
 *     for (int i = 0; i < n; ++i) y[i] += a * x[i];
 *   }
 *
 *   cc -shared -fPIC -o kernels.so kernels.c
 *   hsareplay run --host-kernels kernels.so -- ./program
 *
 * A function is called once for a launch, not once for each work-item, and before anything learns that the
 * launch has ended. It must not call HIP or HSA, or wait for the program: see hsareplay_call_again().
 *
 * This header is C99 and C++, for GCC and Clang, and there is nothing to link. Structures only ever grow at
 * their ends, and each addition raises HSAREPLAY_HOST_KERNELS_VERSION. A library runs on its own version of
 * hsareplay and on later ones. */
#ifndef HSAREPLAY_HOST_KERNELS_H
#define HSAREPLAY_HOST_KERNELS_H

/* NOLINTBEGIN: the checks are for C++. */
#include <stddef.h>
#include <stdint.h>

#define HSAREPLAY_HOST_KERNELS_VERSION 1

#ifdef __cplusplus
#define HSAREPLAY_CAST_(type, value) static_cast<type>(value)
extern "C" {
#else
#define HSAREPLAY_CAST_(type, value) ((type)(value))
#endif

typedef enum hsareplay_argument_kind {
  HSAREPLAY_ARGUMENT_VALUE,   /* A number or a structure. A structure may hold device addresses. */
  HSAREPLAY_ARGUMENT_POINTER, /* To global or constant memory. */
  HSAREPLAY_ARGUMENT_OTHER    /* An image, a sampler, a queue, a pipe or a pointer into LDS. */
} hsareplay_argument_kind;

/* One of the kernel's parameters, as the code object's metadata describes it. */
typedef struct hsareplay_argument {
  uint32_t kind;     /* An hsareplay_argument_kind. */
  uint32_t size;     /* In bytes. */
  uint32_t offset;   /* In the launch's `kernarg`. */
  uint32_t is_const; /* Not 0 if the metadata says that the kernel only reads through this pointer. */
  const void* value; /* Its bytes, aligned for its type. A pointer's bytes are a device address. */
  const char* name;  /* "" if the compiler left it out, as it usually does. */
} hsareplay_argument;

typedef struct hsareplay_dim3 {
  uint32_t x, y, z;
} hsareplay_dim3;

/* It is valid, with all that it points to, until the function returns. */
typedef struct hsareplay_launch {
  uint32_t version;         /* The HSAREPLAY_HOST_KERNELS_VERSION of the caller. */
  uint32_t gpu;             /* Counted from 0. */
  const char* name;         /* Demangled: "void scale<float>(float*, int)". */
  const char* symbol;       /* "_Z5scaleIfEvPT_i". */
  uint64_t number;          /* Of this launch among the process's launches of this kernel, from 1. */
  hsareplay_dim3 grid;      /* In work-items: HIP's gridDim times blockDim. */
  hsareplay_dim3 workgroup; /* HIP's blockDim. */
  hsareplay_dim3 blocks;    /* HIP's gridDim. */
  uint32_t lds_bytes;       /* Of each work-group, static and dynamic together. */
  uint32_t argument_count;  /* Without the hidden arguments that the runtime adds. */
  uint32_t kernarg_bytes;
  const void* kernarg; /* A copy of all arguments. It serves a kernel that has no metadata. */
  uint64_t calls;      /* How often the function has been called for this launch before. */
  void* state; /* Yours. It is null at first, and is kept from one call for this launch to the next. */
  const struct hsareplay_device* device;
} hsareplay_launch;

/* What the functions below are made of. */
typedef struct hsareplay_device {
  const hsareplay_argument* (*argument)(hsareplay_launch*, uint32_t index, size_t size);
  void* (*host_pointer)(hsareplay_launch*, uint64_t address, size_t* bytes);
  uint64_t (*device_address)(hsareplay_launch*, const void* pointer);
  void* (*variable)(hsareplay_launch*, const char* name, size_t* bytes);
  void (*call_again)(hsareplay_launch*);
  void (*never_finish)(hsareplay_launch*);
  void (*fault)(hsareplay_launch*, uint64_t address);
} hsareplay_device;

/* ---- Memory. A device address need not be valid on the host, so every one goes through these. */

/* The host's pointer for a device address, such as one from a structure or from device memory. It is null if
 * the GPU cannot reach that address. `bytes`, unless null, is given the number of bytes from there to the end
 * of the allocation. */
static inline void* hsareplay_host_pointer(hsareplay_launch* launch, const void* address, size_t* bytes) {
  uint64_t number;
  __builtin_memcpy(&number, &address, sizeof number);
  return launch->device->host_pointer(launch, number, bytes);
}

/* The reverse, for an address that the function stores in memory. It is null if there is none. */
static inline void* hsareplay_device_address(hsareplay_launch* launch, const void* pointer) {
  const uint64_t number = launch->device->device_address(launch, pointer);
  void* address;
  __builtin_memcpy(&address, &number, sizeof address);
  return address;
}

/* The host's pointer to a __device__ or __constant__ variable, by its symbol or its demangled name. It is
 * null if the kernel's code object has no such variable. `bytes`, unless null, is given the variable's size.
 */
static inline void* hsareplay_variable(hsareplay_launch* launch, const char* name, size_t* bytes) {
  return launch->device->variable(launch, name, bytes);
}

/* ---- Arguments, counted from 0. Asking for one that the kernel lacks, or for a type of another size, ends
 * the run with an error that says so. */

static inline const hsareplay_argument* hsareplay_argument_at(hsareplay_launch* launch, uint32_t index) {
  return launch->device->argument(launch, index, 0);
}

/* As hsareplay_host_pointer(), for an argument that is an address. */
static inline void* hsareplay_pointer(hsareplay_launch* launch, uint32_t index, size_t* bytes) {
  uint64_t address;
  __builtin_memcpy(&address, launch->device->argument(launch, index, sizeof address)->value, sizeof address);
  return launch->device->host_pointer(launch, address, bytes);
}

/* An argument's value. With a pointer type, that is the device address. */
#define HSAREPLAY_VALUE(launch, index, type) \
  (*HSAREPLAY_CAST_(__typeof__(type) const*, (launch)->device->argument(launch, index, sizeof(type))->value))

/* An argument that points to elements of that type, for use on the host. */
#define HSAREPLAY_POINTER(launch, index, type) \
  HSAREPLAY_CAST_(__typeof__(type)*, hsareplay_pointer(launch, index, NULL))

/* ---- Other ends than completion. Each takes effect when the function returns, and what was written stays.
 */

/* The kernel is waiting, for the host or for another kernel. The function is called again later. */
static inline void hsareplay_call_again(hsareplay_launch* launch) { launch->device->call_again(launch); }

/* The kernel runs for ever, and the function is not called again for this launch. */
static inline void hsareplay_never_finish(hsareplay_launch* launch) { launch->device->never_finish(launch); }

/* The kernel raises a GPU memory fault at that device address. */
static inline void hsareplay_fault(hsareplay_launch* launch, const void* address) {
  uint64_t number;
  __builtin_memcpy(&number, &address, sizeof number);
  launch->device->fault(launch, number);
}

/* ---- Definitions. A library may have them in any number of files. */

typedef void hsareplay_function(hsareplay_launch* launch);

typedef struct hsareplay_host_kernel {
  uint32_t version;
  const char* kernels; /* A name or a shell pattern. Null if only a scenario says which kernels it serves. */
  const char* name;    /* The function's, by which a scenario chooses it. */
  hsareplay_function* function;
  const struct hsareplay_host_kernel* next;
} hsareplay_host_kernel;

/* The one symbol that hsareplay looks for. A library in another language exports such a function itself. */
__attribute__((visibility("default"))) const hsareplay_host_kernel* hsareplay_host_kernels(void);

#ifndef HSAREPLAY_HOST_KERNELS_NO_LIST
extern __attribute__((visibility("hidden"))) const hsareplay_host_kernel* hsareplay_host_kernel_list_;
__attribute__((weak)) const hsareplay_host_kernel* hsareplay_host_kernel_list_;
__attribute__((weak)) const hsareplay_host_kernel* hsareplay_host_kernels(void) {
  return hsareplay_host_kernel_list_;
}
#endif

/* Defines the function `name` for the kernels that `kernels` matches: a kernel's symbol, its demangled name,
 * that without result type, template arguments and parameters, or a shell pattern for any of these. A body
 * follows, whose parameter is `launch`. */
#define HSAREPLAY_KERNELS(name, kernels) HSAREPLAY_DEFINE_(hsareplay_kernel_##name, #name, kernels)

/* Defines a function for the kernel of that name, and for every instance if the kernel is a template. */
#define HSAREPLAY_KERNEL(name) HSAREPLAY_DEFINE_(hsareplay_kernel_##name, #name, #name)

/* Defines a function that stands in only where a scenario names it. */
#define HSAREPLAY_FUNCTION(name) HSAREPLAY_DEFINE_(hsareplay_kernel_##name, #name, NULL)

#define HSAREPLAY_DEFINE_(function, name, kernels)                                                        \
  static hsareplay_function function;                                                                     \
  __attribute__((constructor)) static void function##_register(void) {                                    \
    static hsareplay_host_kernel entry = {HSAREPLAY_HOST_KERNELS_VERSION, kernels, name, function, NULL}; \
    entry.next = hsareplay_host_kernel_list_;                                                             \
    hsareplay_host_kernel_list_ = &entry;                                                                 \
  }                                                                                                       \
  static void function(__attribute__((unused)) hsareplay_launch* launch)

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
