// The copies of the CUDA runtime in this process. See `CudaErrorSource`.
#include <map>
#include <mutex>
#include <shared_mutex>
#include <tessera/cuda.hpp>

namespace tessera::detail {
namespace {

struct Sources {
  std::shared_mutex mutex;
  std::map<CudaErrorSource::TakeError, int> announcements;  ///< Guarded by `mutex`.
};

/// Never destroyed, since static objects come and go in any order.
Sources& sources() {
  static auto* const all = new Sources;
  return *all;
}

}  // namespace

CudaErrorSource::CudaErrorSource(TakeError take_error) noexcept : take_error_(take_error) {
  if (take_error_ == nullptr) return;
  const std::scoped_lock lock(sources().mutex);
  ++sources().announcements[take_error_];
}

CudaErrorSource::~CudaErrorSource() {
  if (take_error_ == nullptr) return;
  const std::scoped_lock lock(sources().mutex);
  if (--sources().announcements[take_error_] == 0) sources().announcements.erase(take_error_);
}

int CudaErrorSource::take_errors() noexcept {
  constexpr int not_ready = 600;  // What a query of unfinished work leaves behind is no failure.
  const std::shared_lock lock(sources().mutex);
  int found = 0;
  for (const auto& [take_error, count] : sources().announcements) {
    const int error = take_error();
    if (error != 0 && error != not_ready) found = error;
  }
  return found;
}

}  // namespace tessera::detail
