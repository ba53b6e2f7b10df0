#include "device_worker.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <tessera/system.hpp>

#include "backoff.hpp"
#include "engine.hpp"

namespace tessera::detail {

DeviceWorker::DeviceWorker(Engine& engine, Worker worker) : engine_(engine), worker_(worker) {
  if (engine.trace) tracer_.emplace(engine.trace->lane(worker.index()), worker.index());
}

void DeviceWorker::run_thread() {
  pthread_setname_np(pthread_self(), ("tessera " + worker_.name()).c_str());
  // By default the system may add 50 µs to every nap, in which the device could run dry.
  prctl(PR_SET_TIMERSLACK, 1000);
  for (Backoff backoff; !engine_.idle.stopping();) {
    bool progress = finish_jobs();
    if (Node* node = take()) {
      start(*node);
      progress = true;
    }
    if (progress) {
      backoff = {};
    } else if (const auto nap = backoff.nap(); nap.count() == 0) {
      backoff.pause();
    } else {
      sleep(jobs_.empty() ? Timeout{} : nap);
    }
  }
}

Node* DeviceWorker::take() {
  const int lookahead = std::max(engine_.dispatcher.regime().device_traits.device_lookahead, 1);
  return static_cast<int>(jobs_.size()) < lookahead ? engine_.dispatcher.pop(worker_.index())
                                                    : nullptr;
}

void DeviceWorker::sleep(Timeout timeout) {
  Idle& idle = engine_.idle;
  // Napping over queued work is not resting, so that it never looks like a stall.
  std::optional<Engine::Routing> busy;
  if (!jobs_.empty()) busy.emplace(engine_);
  idle.lie_down(worker_.index());
  Node* node = take();
  if (node == nullptr && !idle.stopping())
    idle.sleep(worker_.index(), false, timeout, [] { return false; });
  idle.get_up(worker_.index());
  if (node != nullptr) start(*node);
}

void DeviceWorker::start(Node& node) {
  Record& record = *node.record;
  // Apart until it is queued, since making room for it may finish the other jobs.
  std::list<Job> starting;
  Job& job = starting.emplace_back(node, *engine_.coherence, worker_.memory() - 1);
  if (tracer_) job.event = tracer_->describe(record, *node.scope, node.sequence, job.traced_uses);

  FailurePtr failure =
      engine_.troubled.load(std::memory_order_relaxed) ? engine_.cancellation_of(record) : nullptr;
  if (failure) {
    job.event.outcome = Outcome::cancelled;
  } else {
    try {
      queue(job);
    } catch (const DeviceError& error) {
      note_if_lost();
      failure = failure_from(std::make_exception_ptr(DeviceError(
          fmt::format("task '{}' on {}: {}", record.name(), worker_.name(), error.what()))));
    } catch (...) {
      failure = failure_from(std::current_exception());
    }
    if (failure) job.event.outcome = Outcome::failed;
  }
  if (failure) engine_.fail(record, *node.scope, node.sequence, failure);
  jobs_.splice(jobs_.end(), starting);

  if (engine_.dispatcher.regime().device_traits.ready_when_queued) {
    NodeList ready;
    Engine::release_early(node, ready);
    engine_.route(ready, worker_.index());
  }
}

void DeviceWorker::note_if_lost() {
  if (engine_.coherence->lost(worker_.memory())) engine_.lost_kinds.fetch_or(worker_.kind().bit());
}

void DeviceWorker::queue(Job& job) {
  Record& record = *job.node.record;
  Streams::OnTimed on_timed;
  if (tracer_ || job.node.model.load() != nullptr || engine_.dispatcher.regime().shows(job.node)) {
    on_timed = [&event = job.event](std::int64_t started, std::int64_t ended) {
      event.started = started;
      event.ended = ended;
    };
  }
  while (!job.staging.stage(record.footprint(), on_timed)) {
    if (jobs_.empty()) {
      throw DeviceError(
          fmt::format("its data takes {}, and the device has less free. Use smaller tiles",
                      format_bytes(static_cast<double>(footprint_bytes(record.footprint())))));
    }
    for (const Backoff backoff; !finish_jobs();) backoff.pause();
  }
  job.event.stream = job.staging.stream();

  const Frame frame(engine_, nullptr, worker_.index(), record);
  Call call{record.uses().data(), job.staging.buffers(), nullptr, worker_.kind().index,
            job.node.scope->iteration(record, job.node.sequence)};
  std::exception_ptr error;
  try {
    job.staging.launch([&record, &call](void* context) {
      call.context = context;
      record.type->run(record.closure(), call);
    });
  } catch (...) {
    error = std::current_exception();
  }
  // Whatever it queued before it threw will still run.
  try {
    job.staging.commit();
  } catch (const DeviceError&) {
    if (!error) throw;
  }
  if (error) std::rethrow_exception(error);
}

bool DeviceWorker::finish_jobs() {
  if (jobs_.empty()) return false;
  DeviceStaging::poll(*engine_.coherence, worker_.memory() - 1);
  std::list<Job> finished;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto job = next++;
    try {
      if (!job->staging.finished()) continue;
    } catch (const DeviceError& error) {
      note_if_lost();
      // Its successors may have started already. Coherence stops those that need its output.
      job->event.outcome = Outcome::failed;
      Scope& scope = *job->node.scope;
      scope.errors().add(scope.position(job->node.sequence),
                         failure_from(std::make_exception_ptr(DeviceError(
                             fmt::format("{} was lost while task '{}' was queued on it: {}",
                                         worker_.name(), job->node.record->name(), error.what())))),
                         {});
    }
    finished.splice(finished.end(), jobs_, job);
  }
  if (finished.empty()) return false;

  finished.sort([](const Job& a, const Job& b) { return a.event.ended < b.event.ended; });
  NodeList ready;
  while (!finished.empty()) {
    Node& node = finished.front().node;
    const std::int64_t time = account_for(finished.front());
    // Its staging still points into the record.
    finished.pop_front();
    node.record->dispose();
    engine_.dispatcher.done(node, worker_.index(), time);
    engine_.finish(node, ready);
  }
  engine_.route(ready, worker_.index());
  return true;
}

std::int64_t DeviceWorker::account_for(Job& job) {
  TracedTask& event = job.event;
  const double cost = job.node.record->cost;
  if (Model* model = job.node.model.load(); model != nullptr && event.ended != 0 && cost > 0) {
    // Tasks on several streams share the device, so each is charged only for the time that it
    // added.
    const std::int64_t alone = event.ended - std::clamp(busy_until_, event.started, event.ended);
    const std::int64_t shared = (event.ended - event.started) / worker_.info().streams;
    model->add(worker_.kind(), static_cast<double>(std::max(alone, shared)) * 1e-9 / cost);
  }
  busy_until_ = std::max(busy_until_, event.ended);
  if (tracer_) {
    if (event.ended == 0) event.started = event.ended = clock_now();
    tracer_->lane().add(event);
  }
  tasks_run_.store(tasks_run() + 1, std::memory_order_relaxed);
  return event.ended - event.started;
}

}  // namespace tessera::detail
