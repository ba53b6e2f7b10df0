// Opens the modules that hold the dense kernels.
#include <cstdlib>
#include <dense/blas.hpp>
#include <tessera/system.hpp>

namespace tessera::dense {
namespace {

/// OpenBLAS picks its kernels by the processor's model number, and versions that are older than the
/// processor can fall back to SSE3, at a fraction of the speed. The instruction set is a safer
/// guide: in double precision, later x86 models share the kernels of these two.
const char* kernels_for_this_processor() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    return "SkylakeX";
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "Haswell";
#endif
  return nullptr;
}

const CpuBlas* open_openblas() {
  // OpenBLAS reads these as it loads, which is also when it would start a spinning thread on every
  // core. The user's choice of kernels stands.
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  if (const char* kernels = kernels_for_this_processor()) setenv("OPENBLAS_CORETYPE", kernels, 0);
  void* entry = module_symbol("openblas", "tessera_cpu_blas");
  return reinterpret_cast<decltype(&tessera_cpu_blas)>(entry)();
}

}  // namespace

const CpuBlas& cpu_blas() {
  static const CpuBlas* const blas = open_openblas();
  return *blas;
}

CudaBlas& cuda_blas() {
  static CudaBlas* const blas = reinterpret_cast<decltype(&tessera_cuda_blas)>(
      module_symbol("cublas", "tessera_cuda_blas"))();
  return *blas;
}

}  // namespace tessera::dense
