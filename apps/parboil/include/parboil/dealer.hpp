// Where the tasks of a benchmark go, if they are many and do not depend on each other.
#pragma once

#include <atomic>
#include <initializer_list>
#include <kit/gpu.hpp>
#include <kit/unwatched.hpp>
#include <kit/workers.hpp>
#include <tessera/runtime.hpp>

namespace tessera::parboil {

/// Deals tasks to the ranks in turn. A GPU that has room takes all of its rank's, for it would be
/// done before a core had finished one. If the user has chosen the tiles, the policy decides.
/// Make it before attaching any data, so that it outlives the tasks.
class Dealer {
 public:
  /// The tasks' data has so many bytes.
  Dealer(kit::Run& run, bool tiled, double bytes)
      : run_(run), places_(kit::place_sweeps(run.runtime(), tiled, bytes)) {}

  /// Whether tiles should be few and large.
  [[nodiscard]] bool gpu_alone() const { return places_.gpu_alone; }

  void deal(const auto& kernel, const auto&... arguments) {
    give(static_cast<int>(dealt_++ % run_.runtime().ranks()), kernel, arguments...);
  }

  void give(int rank, const auto& kernel, const auto&... arguments) {
    kit::submit_on(places_.only, run_.runtime(), kernel, arguments..., on_rank(rank));
  }

  /// For a task on a core to call, as one of `tasks` on all ranks. It moves the progress bar.
  void one_done(Index tasks) {
    const Index done = ++done_ * run_.runtime().ranks();
    run_.progress(static_cast<double>(done < tasks ? done : tasks), static_cast<double>(tasks));
  }

 private:
  kit::Run& run_;
  kit::Sweeps places_;
  Index dealt_ = 0;
  std::atomic<Index> done_ = 0;
};

/// A `warm_up`: if there is a GPU, it runs the variants on a very small problem. CUDA loads a
/// kernel at its first launch, which may take longer than a whole benchmark.
template <class State>
void rehearse(Runtime& runtime, State small,
              std::initializer_list<void (*)(State&, kit::Run&)> variants) {
  if (!kit::start_gpu(runtime)) return;
  kit::Unwatched run(runtime);
  for (const auto variant : variants) variant(small, run);
}

}  // namespace tessera::parboil
