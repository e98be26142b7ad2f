# Writes the assembly of a code object with many empty kernels, which hipcc would take minutes to compile.
# Usage: cmake -DKERNELS=N -DOUTPUT=FILE -P many_kernels.cmake

file(WRITE ${OUTPUT} [[
.macro kernel name
  .text
  .protected \name
  .globl \name
  .p2align 8
  .type \name, @function
\name:
  s_endpgm
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_next_free_vgpr 1
    .amdhsa_next_free_sgpr 1
    .amdhsa_accum_offset 4
  .end_amdhsa_kernel
.endm
]])
foreach(number RANGE 1 ${KERNELS})
  file(APPEND ${OUTPUT} "kernel kernel_${number}\n")
endforeach()

file(APPEND ${OUTPUT} [[
.amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.target: amdgcn-amd-amdhsa--gfx90a
amdhsa.kernels:
]])
foreach(number RANGE 1 ${KERNELS})
  file(APPEND ${OUTPUT} "\
- {.name: kernel_${number}, .symbol: kernel_${number}.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 4,
   .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 1,
   .vgpr_count: 1, .max_flat_workgroup_size: 1024}
")
endforeach()
file(APPEND ${OUTPUT} ".end_amdgpu_metadata\n")
