// Running one task on a CPU worker.
#include "access_check.hpp"
#include "cpu_worker.hpp"
#include "engine.hpp"
#include "lifetimes.hpp"

namespace tessera::detail {
namespace {

// Reading the clock twice costs as much as a short task, so only one task in so many is timed.
constexpr unsigned sampling_period = 7;
constexpr int samples_a_report = 8;

}  // namespace

void CpuWorker::run_node(Node& node) {
  Scope& scope = *node.scope;
  const bool sampled = ++nodes_run_ == sampling_period;
  if (!sampled && node.model == nullptr) return execute(*node.record, scope, node.sequence);

  const double cost = node.record->cost;
  const std::int64_t start = clock_now();
  execute(*node.record, scope, node.sequence);
  const std::int64_t time = clock_now() - start;
  if (node.model != nullptr && cost > 0)
    node.model->add(cpu, static_cast<double>(time) * 1e-9 / cost);
  if (!sampled) return;
  nodes_run_ = 0;
  if (!run_at_once_ || node.role != Role::task) return;
  if (scope.replay != nullptr) sample(*scope.replay->grain, time);
  if (&scope == &engine_.program) sample(engine_.grain, time);
}

void CpuWorker::sample(Grain& grain, std::int64_t nanoseconds) {
  if (std::exchange(sampled_grain_, &grain) != &grain) samples_ = 0;
  if (samples_ == 0) sampled_time_ = 0;
  sampled_time_ += nanoseconds;
  if (++samples_ < samples_a_report) return;
  const std::int64_t mean = sampled_time_ / std::exchange(samples_, 0);
  grain.report(mean);
  if (&grain == &engine_.grain) engine_.recent_task_time.store(mean, std::memory_order_relaxed);
}

void CpuWorker::execute(Record& record, Scope& scope, std::uint64_t sequence) noexcept {
  const Call call{record.uses().data(), nullptr, nullptr, 0, scope.iteration(record, sequence)};
  if (record.role == Role::chore) [[unlikely]] {
    record.type->run(record.closure(), call);
    return record.dispose();
  }

  Frame frame(engine_, this, index_, record);
  std::int64_t started = 0;
  std::unique_ptr<HostStaging> staging;
  FailurePtr failure;
  if (engine_.troubled.load(std::memory_order_relaxed)) [[unlikely]]
    failure = engine_.cancellation_of(record);
  const bool cancelled = failure != nullptr;
  if (!cancelled) [[likely]] {
    try {
      const Buffer* buffers = nullptr;
      if (record.region_count != 0 || (engine_.coherence && record.use_count != 0)) {
        buffers = stage(record, staging);
      }
      if (tracer_) started = clock_now();
      if (engine_.options.check_access && record.role == Role::task) [[unlikely]] {
        run_checked(frame, record, {call.uses, buffers, nullptr, 0, call.iteration});
      } else {
        record.type->run(record.closure(), {call.uses, buffers, nullptr, 0, call.iteration});
      }
    } catch (...) {
      failure = failure_from(std::current_exception());
    }
  }
  if (frame.has_unfinished_business()) [[unlikely]] {
    // A child that failed came before whatever its parent did next.
    if (FailurePtr earlier = conclude(frame)) failure = std::move(earlier);
  }
  if (staging) {
    staging->unstage(record.footprint());
    spare_stagings_.push_back(std::move(staging));
  }

  if (failure) [[unlikely]]
    engine_.fail(record, scope, sequence, failure);
  if (tracer_) {
    const std::int64_t ended = clock_now();
    TracedTask task = tracer_->describe(record, scope, sequence);
    task.child_scope = frame.children != nullptr ? frame.children->scope.id : 0;
    task.outcome = cancelled ? Outcome::cancelled : (failure ? Outcome::failed : Outcome::done);
    task.started = started != 0 ? started : ended;
    task.ended = ended;
    tracer_->lane().add(task);
  }
  if (record.role == Role::task) tasks_run_.store(tasks_run() + 1, std::memory_order_relaxed);
  if (record.type->destroy != nullptr || record.counted) {
    record.dispose();
    // A destructor is the user's code too, and may have submitted.
    if (frame.has_unfinished_business()) [[unlikely]]
      conclude(frame);
  }
}

const Buffer* CpuWorker::stage(const Record& record, std::unique_ptr<HostStaging>& staging) {
  if (record.role != Role::task) return nullptr;
  if (record.region_count == 0) {
    engine_.coherence->bring_to_host(record.uses());
    return nullptr;
  }
  // Not simply one for the worker: a task that waits keeps its buffers meanwhile.
  std::unique_ptr<HostStaging> taken;
  if (spare_stagings_.empty()) {
    taken = std::make_unique<HostStaging>();
  } else {
    taken = std::move(spare_stagings_.back());
    spare_stagings_.pop_back();
  }
  const Buffer* buffers = taken->stage(record.footprint(), engine_.coherence.get());
  staging = std::move(taken);
  return buffers;
}

/// Ends what the task left open, and returns the error of its children that it did not collect.
FailurePtr CpuWorker::conclude(Frame& frame) noexcept {
  FrameExtras* extras = frame.made_extras.get();
  if (extras != nullptr && extras->open_holds > 0) {
    engine_.holds.release_all([&](const Hold& hold) { return hold.frame == &frame; });
  }
  FailurePtr failure;
  if (Children* children = frame.children) {
    if (children->joined_until != children->scope.log.written()) join(*children);
    if (children->scope.had_errors()) failure = children->scope.errors().collect_unseen();
  }
  if (extras != nullptr) {
    for (Store* store : extras->loans.open()) {
      try {
        close_loan(*store, extras->loans);
      } catch (const Error&) {
        if (!failure) failure = failure_from(std::current_exception());
      }
    }
    frame.made_extras.reset();
  }
  return failure;
}

}  // namespace tessera::detail
