// What the two methods of the pair helper share.
#pragma once

#include <functional>
#include <tessera/detail/pair_job.hpp>
#include <tessera/runtime.hpp>

namespace tessera::detail {

/// Throws if the job's arrays or steps make no sense. Returns whether there is work.
bool check_job(const PairJob& job);

/// Whether the job goes to a GPU. Throws if the user has asked for what cannot be.
bool choose_gpu(const Runtime& rt, const PairJob& job, std::optional<Kind> asked, bool worth_it);

/// Calls `submit` and waits. It waits even if `submit` throws, because the tasks point at the job.
void submit_and_wait(Runtime& rt, const std::function<void()>& submit);

/// A task that takes the steps from `first` up to `end` for all bodies.
struct WholeSteps {
  CUstream_st* stream;  ///< Null on a core.
  const std::byte* input;
  std::byte* output;
  std::byte* scratch;
  Index first;
  Index end;
};

/// Runs the job as a chain of such tasks, on one kind of worker, and waits.
void run_whole(Runtime& rt, const PairJob& job, Kind kind, Index steps_a_task, Index scratch_bytes,
               const std::function<void(const WholeSteps&)>& run);

/// Calls `step` once to submit a step, whose tasks take the number that it is passed, and runs that
/// `steps` times.
void repeat_step(Runtime& rt, Index steps, const auto& step) {
  if (steps == 1) return step(std::size_t{0});
  rt.replay(rt.record([&] { step(iteration); }), static_cast<std::size_t>(steps));
}

}  // namespace tessera::detail
