// What a CUDA implementation of a kernel gets as its first argument. Needs no CUDA header.
#pragma once

struct CUstream_st;

namespace tessera {

/// The device is current when the implementation is called, and its views hold device pointers.
/// Queue everything on `stream()` and return without synchronising. An error that it leaves for
/// `cudaGetLastError`, as a failed launch does, fails the task.
class CudaContext {
 public:
  CudaContext(int device, CUstream_st* stream) : device_(device), stream_(stream) {}

  /// CUDA's number for the device.
  [[nodiscard]] int device() const { return device_; }
  /// A `cudaStream_t` that lives as long as the runtime.
  [[nodiscard]] CUstream_st* stream() const { return stream_; }
  /// Lets an implementation take a `cudaStream_t` in place of the context.
  operator CUstream_st*() const { return stream_; }

 private:
  int device_;
  CUstream_st* stream_;
};

namespace detail {

/// A failed launch is recorded only in the copy of the CUDA runtime that made it, and a program and
/// each of its libraries may have their own. While this object lives, the driver asks one copy
/// after every task.
class CudaErrorSource {
 public:
  using TakeError = int (*)();

  /// `take_error` is that copy's `cudaGetLastError`, or null for none.
  explicit CudaErrorSource(TakeError take_error) noexcept;
  CudaErrorSource(const CudaErrorSource&) = delete;
  CudaErrorSource& operator=(const CudaErrorSource&) = delete;
  ~CudaErrorSource();

  /// Clears this thread's last error in every copy, and returns one of those errors, or 0.
  static int take_errors() noexcept;

 private:
  TakeError take_error_;
};

// Each file that includes this header announces the copy that it is linked with. The reference is
// weak, so it is null in a program without CUDA, and works in files that nvcc does not compile.
static int linked_cuda_error() __attribute__((weakref("cudaGetLastError")));
static const CudaErrorSource linked_cuda_runtime{linked_cuda_error};

}  // namespace detail
}  // namespace tessera
