// An app's run with no progress bar and no frames.
#pragma once

#include <kit/run.hpp>
#include <tessera/runtime.hpp>

namespace bench {

class QuietRun final : public tessera::kit::Run {
 public:
  explicit QuietRun(const tessera::Options& options) : runtime_(options) {}
  ~QuietRun() noexcept override = default;
  tessera::Runtime& runtime() override { return runtime_; }
  void progress(double /*done*/, double /*total*/) override {}

 private:
  tessera::Runtime runtime_;
};

}  // namespace bench
