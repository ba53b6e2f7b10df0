// The dense kernels, for tasks on blocks of a matrix. `CpuBlas` says what each one does.
#pragma once

#include <dense/blas.hpp>
#include <tessera/kernel.hpp>
#include <tessera/machine.hpp>

namespace tessera::dense {

inline const Kernel potrf{
    "potrf", cpu([](View a, int& info) { info = cpu_blas().potrf(a); }),
    cuda([](CudaContext& context, View a, int* info) { cuda_blas().potrf(context, a, info); })};

inline const Kernel trsm{
    "trsm", cpu([](ConstView l, View b) { cpu_blas().trsm(l, b); }),
    cuda([](CudaContext& context, ConstView l, View b) { cuda_blas().trsm(context, l, b); })};

inline const Kernel syrk{
    "syrk", cpu([](ConstView a, View c) { cpu_blas().syrk(a, c); }),
    cuda([](CudaContext& context, ConstView a, View c) { cuda_blas().syrk(context, a, c); })};

inline const Kernel gemm{"gemm",
                         cpu([](ConstView a, ConstView b, View c) { cpu_blas().gemm(a, b, c); }),
                         cuda([](CudaContext& context, ConstView a, ConstView b, View c) {
                           cuda_blas().gemm(context, a, b, c);
                         })};

inline const Kernel multiply{
    "multiply",
    cpu([](ConstView a, ConstView b, View c, double keep) { cpu_blas().multiply(a, b, c, keep); }),
    cuda([](CudaContext& context, ConstView a, ConstView b, View c, double keep) {
      cuda_blas().multiply(context, a, b, c, keep);
    })};

/// Loads the libraries that the machine's workers need, and no others, and readies them for a
/// square matrix of this order and tile. Without it, the first tasks do that.
void warm_up(const Machine& machine, Index order, Index tile);

}  // namespace tessera::dense
