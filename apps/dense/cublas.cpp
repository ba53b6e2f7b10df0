// The module that runs the dense kernels on CUDA devices, with cuBLAS and cuSOLVER.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <fmt/format.h>

#include <algorithm>
#include <dense/blas.hpp>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <tessera/error.hpp>

namespace tessera::dense {
namespace {

constexpr double one = 1;
constexpr double minus_one = -1;

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  throw DeviceError(fmt::format("{} failed: {}", call, cudaGetErrorString(status)));
}
void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw DeviceError(fmt::format("{} failed: {}", call, cublasGetStatusString(status)));
}
void check(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw DeviceError(fmt::format("{} failed with status {}", call, static_cast<int>(status)));
}

template <auto destroy>
struct Destroy {
  void operator()(auto* resource) const { destroy(resource); }
};

template <class T>
using DeviceArray = std::unique_ptr<T, Destroy<cudaFree>>;

template <class T>
DeviceArray<T> allocate(Index count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, static_cast<std::size_t>(count) * sizeof(T)), "cudaMalloc");
  return DeviceArray<T>(static_cast<T*>(memory));
}

/// The libraries' state for one stream. A handle has working memory, so streams cannot share one.
class Lane {
 public:
  /// For the current device, and its default stream until `bind`.
  Lane() {
    cublasHandle_t blas = nullptr;
    check(cublasCreate(&blas), "cublasCreate");
    blas_.reset(blas);
    cusolverDnHandle_t solver = nullptr;
    check(cusolverDnCreate(&solver), "cusolverDnCreate");
    solver_.reset(solver);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  void bind(cudaStream_t stream) {
    check(cublasSetStream(blas_.get(), stream), "cublasSetStream");
    check(cusolverDnSetStream(solver_.get(), stream), "cusolverDnSetStream");
    stream_ = stream;
  }

  void potrf(View a, int* info) {
    int needed = 0;
    check(cusolverDnDpotrf_bufferSize(solver_.get(), CUBLAS_FILL_MODE_LOWER, narrow(a.rows()),
                                      a.data(), narrow(a.ld()), &needed),
          "cusolverDnDpotrf_bufferSize");
    // Only the warm-up should get here. Freeing the old workspace waits for the work that uses it.
    if (needed > workspace_size_) {
      workspace_ = allocate<double>(needed);
      workspace_size_ = needed;
    }
    check(cusolverDnDpotrf(solver_.get(), CUBLAS_FILL_MODE_LOWER, narrow(a.rows()), a.data(),
                           narrow(a.ld()), workspace_.get(), needed, info),
          "cusolverDnDpotrf");
  }
  void trsm(ConstView l, View b) {
    check(cublasDtrsm(blas_.get(), CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T,
                      CUBLAS_DIAG_NON_UNIT, narrow(b.rows()), narrow(b.cols()), &one, l.data(),
                      narrow(l.ld()), b.data(), narrow(b.ld())),
          "cublasDtrsm");
  }
  void syrk(ConstView a, View c) {
    check(cublasDsyrk(blas_.get(), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, narrow(c.rows()),
                      narrow(a.cols()), &minus_one, a.data(), narrow(a.ld()), &one, c.data(),
                      narrow(c.ld())),
          "cublasDsyrk");
  }
  void gemm(ConstView a, ConstView b, View c) {
    check(cublasDgemm(blas_.get(), CUBLAS_OP_N, CUBLAS_OP_T, narrow(c.rows()), narrow(c.cols()),
                      narrow(a.cols()), &minus_one, a.data(), narrow(a.ld()), b.data(),
                      narrow(b.ld()), &one, c.data(), narrow(c.ld())),
          "cublasDgemm");
  }
  void multiply(ConstView a, ConstView b, View c, double keep) {
    check(cublasDgemm(blas_.get(), CUBLAS_OP_N, CUBLAS_OP_N, narrow(c.rows()), narrow(c.cols()),
                      narrow(a.cols()), &one, a.data(), narrow(a.ld()), b.data(), narrow(b.ld()),
                      &keep, c.data(), narrow(c.ld())),
          "cublasDgemm");
  }

  /// CUDA loads a kernel at its first launch, and the libraries pick kernels by the sizes. The
  /// values do not matter.
  void rehearse(Index rows, Index cols) {
    const Index area = cols * cols;
    const auto memory = allocate<double>(3 * area);
    const auto info = allocate<int>(1);
    check(cudaMemset(memory.get(), 0, static_cast<std::size_t>(3 * area) * sizeof(double)),
          "cudaMemset");
    const View square(memory.get(), cols, cols, cols);
    const View a(memory.get() + area, rows, cols, rows);
    const View c(memory.get() + 2 * area, rows, cols, rows);
    const View diagonal(c.data(), rows, rows, rows);
    gemm(a, square, c);
    multiply(a, square, c, 0);
    syrk(a, diagonal);
    potrf(diagonal, info.get());
    trsm(square, a);
    check(cudaStreamSynchronize(nullptr), "the warm-up of cuBLAS and cuSOLVER");
  }

 private:
  std::unique_ptr<cublasContext, Destroy<cublasDestroy>> blas_;
  std::unique_ptr<cusolverDnContext, Destroy<cusolverDnDestroy>> solver_;
  DeviceArray<double> workspace_;
  int workspace_size_ = 0;
  cudaStream_t stream_ = nullptr;
};

class Cublas final : public CudaBlas {
 public:
  void warm_up(int device, int streams, Index tile, Index last_tile) override {
    // On a thread of its own, so that the caller's current device stays as it is.
    std::async(std::launch::async, [&] {
      check(cudaSetDevice(device), "cudaSetDevice");
      const std::scoped_lock lock(mutex_);
      std::deque<Lane>& lanes = lanes_[device];
      while (std::ssize(lanes) < streams) lanes.emplace_back();
      for (Lane& lane : lanes) {
        lane.bind(nullptr);
        lane.rehearse(tile, tile);
        if (last_tile != tile) lane.rehearse(last_tile, tile);
      }
    }).get();
  }

  void potrf(const CudaContext& context, View a, int* info) override {
    lane(context).potrf(a, info);
  }
  void trsm(const CudaContext& context, ConstView l, View b) override { lane(context).trsm(l, b); }
  void syrk(const CudaContext& context, ConstView a, View c) override { lane(context).syrk(a, c); }
  void gemm(const CudaContext& context, ConstView a, ConstView b, View c) override {
    lane(context).gemm(a, b, c);
  }
  void multiply(const CudaContext& context, ConstView a, ConstView b, View c,
                double keep) override {
    lane(context).multiply(a, b, c, keep);
  }

 private:
  /// A stream takes a spare lane, one on the default stream, when it is first seen. One thread at a
  /// time launches on a stream, so the lane itself needs no lock.
  Lane& lane(const CudaContext& context) {
    const std::scoped_lock lock(mutex_);
    std::deque<Lane>& lanes = lanes_[context.device()];
    const auto own = std::ranges::find(lanes, context.stream(), &Lane::stream);
    if (own != lanes.end()) return *own;
    const auto spare = std::ranges::find(lanes, cudaStream_t{}, &Lane::stream);
    Lane& lane = spare != lanes.end() ? *spare : lanes.emplace_back();
    lane.bind(context.stream());
    return lane;
  }

  std::mutex mutex_;
  std::map<int, std::deque<Lane>> lanes_;  // By device. Guarded by mutex_.
};

}  // namespace
}  // namespace tessera::dense

// Never destroyed: at exit, CUDA may already have shut down.
tessera::dense::CudaBlas* tessera_cuda_blas() {
  static auto* const blas = new tessera::dense::Cublas;
  return blas;
}
