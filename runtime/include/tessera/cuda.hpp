// What a CUDA implementation of a kernel gets as its first argument. Needs no CUDA header.
#pragma once

struct CUstream_st;

namespace tessera {

/// The device is current when the implementation is called, and its views hold device pointers.
/// Queue everything on `stream()` and return without synchronising.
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

}  // namespace tessera
