// A code object whose variables hold addresses, of its own variables and of one that it does not define.
extern __global int outside __attribute__((visibility("default")));

__global int numbers[4] = {11, 22, 33, 44};
__global long zeroed[100];
__attribute__((weak)) __global int weakling = 7;
__constant short constants[2] = {5, 6};
static __global int secret = 55;

__global int* __global to_number = &numbers[2];
__global int* __global to_secret = &secret;
__global int* __global to_outside = &outside;

__kernel void mixed(__global int* out, char small, long large) {
  __local int tile[32];
  volatile int stack[40];
  uint i = __builtin_amdgcn_workitem_id_x();
  tile[i] = stack[large] = small;
  __builtin_amdgcn_s_barrier();
  out[i] = tile[31 - i] + stack[i] + constants[large];
}
