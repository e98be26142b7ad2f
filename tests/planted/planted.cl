kernel void store_one(global int* out) { *out = 1; }
kernel void endless(global volatile int* data) {
  while (*data >= 0) {
  }
}
