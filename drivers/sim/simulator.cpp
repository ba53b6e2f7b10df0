#include "simulator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tessera/detail/policy_faults.hpp>

namespace tessera::sim {
namespace {

namespace policy_fault = detail::policy_fault;

// Policies see a link for every pair of them.
constexpr int most_workers_in_paper_model = 2048;
// As in the runtime: so many tasks in a row may skip the policy.
constexpr int longest_chain = 32;
// A policy that has been asked again so often, with nothing running, will never give its task up.
constexpr int most_vain_asks = 1'000'000;

/// Policies know an edge only by its bytes, so they can be shown its cost only if nothing else
/// moves.
bool fits_paper_model(const Dag& dag, const Platform& platform) {
  if (platform.memories.size() == 1) return dag.has_edge_costs || dag.graph.workers() != 0;
  return dag.has_edge_costs && !dag.has_data();
}

Platform as_in_papers(Platform platform) {
  const int count = static_cast<int>(platform.workers.size());
  if (count > most_workers_in_paper_model) {
    throw Error(fmt::format("a graph whose edges have costs runs on at most {} workers",
                            most_workers_in_paper_model));
  }
  platform.memories.clear();
  platform.links.clear();
  for (WorkerInfo& worker : platform.workers) {
    worker.memory = worker.index;
    platform.memories.push_back({worker.name});
    for (int other = 0; other < count; ++other)
      if (other != worker.index) platform.links.push_back({worker.index, other, 1, 0});
  }
  return platform;
}

}  // namespace

Simulator::Simulator(const TaskGraph& graph, const Platform& platform,
                     const SimulationOptions& options)
    : graph_(graph),
      platform_(platform),
      options_(options),
      dag_(graph),
      whole_graph_(options.whole_graph.value_or(!graph.recorded)),
      timings_(dag_, platform, options.seed, !whole_graph_),
      apart_(timings_.ranks_are_apart()),
      paper_model_(fits_paper_model(dag_, platform)),
      view_(paper_model_ ? as_in_papers(platform) : platform),
      nodes_(dag_.nodes),
      cores_(std::ranges::count(view_.workers, CpuBackend::kind, &WorkerInfo::kind)),
      devices_(view_.workers.size() - cores_.size()),
      sites_(view_, apart_) {
  if (options.window == 0) throw OptionError("the window has to hold at least one task");
  if (apart_ && options.policy != nullptr)
    throw OptionError("each rank needs a policy of its own, so name one and do not give an object");
  if (apart_) {
    ports_.resize(graph.ranks);
    result_.messages.resize(graph.messages.size());
  }
  // Making them checks that the data fits, which matters with one memory too.
  if (dag_.has_data() && !(apart_ && std::ssize(platform.memories) == graph.ranks))
    memories_.emplace(dag_, platform, now_, !options.trace.empty());
  if (platform.memories.size() == 1) memories_.reset();
  if (platform.numa_seconds_per_byte > 0)
    first_user_.assign(graph.data.size() + graph.edges.size(), -1);
  if (!options.trace.empty()) submitted_at_.resize(dag_.tasks);
  result_.runs.resize(dag_.tasks);
  for (Id node = 0; node < dag_.nodes; ++node)
    nodes_[node].unmet = static_cast<Id>(dag_.predecessors[node].size()) + (node < dag_.tasks);
  for (const WorkerInfo& worker : view_.workers) {
    if (!is_core(worker.index)) device_of(worker.index).streams.resize(worker.streams);
    set_idle(worker.index, true);
  }

  for (Site& site : sites_.all) {
    Setup setup{site.machine};
    setup.mapping = options.mapping;
    setup.now = [this] { return now_; };
    setup.ask_again_at = [this](double time) { ask_again_at_ = std::min(ask_again_at_, time); };
    // Ranks that each kept to a plan of their own could wait for each other for ever.
    setup.whole_graph = whole_graph_ && !dag_.nested() && !apart_;
    site.policy.emplace(options, setup);
    if (site.policy->sees_window() && !setup.whole_graph) slots_.resize(dag_.tasks);
  }
}

Simulation Simulator::run() && {
  for (std::size_t message = 0; message < graph_.messages.size(); ++message) {
    if (!graph_.messages[message].senders.empty()) continue;
    ++nodes_[dag_.node_of_message(message)].unmet;
    release(dag_.node_of_message(message));
  }
  if (whole_graph_) {
    submit(dag_.children[dag_.program()]);
  } else {
    go_on_with_program();
  }
  run_events();
  if (done_ < dag_.tasks) refuse_stall();
  sum_up();
  const PowerModel power(platform_, result_);
  result_.energy = power.energy();
  if (!options_.trace.empty()) write_trace(power);
  return std::move(result_);
}

void Simulator::plan(double time, Happening happening, Id subject) {
  events_.push({time, events_planned_++, subject, happening});
}

void Simulator::run_events() {
  // A request for the present is met once, and then waits for the next event.
  bool asked_just_now = false;
  for (int vain_asks = 0; vain_asks < most_vain_asks;) {
    const double next = events_.empty() ? never : events_.top().time;
    const bool postponed = asked_just_now && ask_again_at_ <= now_ && !events_.empty();
    if (ask_again_at_ < next && !postponed && done_ < dag_.tasks) {
      now_ = std::max(now_, std::exchange(ask_again_at_, never));
      asked_just_now = true;
      for (int site = 0; site < std::ssize(sites_.all); ++site) stir(site);
      ask_idle();
      if (events_.empty()) ++vain_asks;
      continue;
    }
    if (events_.empty()) return;
    const Event event = events_.top();
    events_.pop();
    now_ = event.time;
    asked_just_now = false;
    vain_asks = 0;
    happen(event);
  }
}

void Simulator::happen(const Event& event) {
  const int worker = static_cast<int>(event.subject);
  switch (event.happening) {
    case Happening::ends:
      return end_on_core(event.subject);
    case Happening::submits:
      return event.subject == dag_.program() ? go_on_with_program()
                                             : go_on_with_parent(event.subject);
    case Happening::is_queued:
      return on_queued(worker);
    case Happening::device_changes:
      if (device_of(worker).next_update == now_) update_device(worker);
      return;
    case Happening::is_noticed:
      return on_noticed(event.subject);
    case Happening::arrives:
      return on_arrived(event.subject);
  }
}

void Simulator::refuse_stall() const {
  for (const Id task : dag_.children.items) {
    if (nodes_[task].stage == Stage::ready)
      throw policy_fault::lost(options_.scheduler, graph_.name_of(task));
  }
  const auto stuck = std::ranges::find(nodes_, Stage::taken, &Node::stage) - nodes_.begin();
  throw Error(
      fmt::format("the simulation cannot go on{}",
                  stuck < dag_.tasks ? fmt::format(" with task '{}'", graph_.name_of(stuck)) : ""));
}

void Simulator::sum_up() {
  result_.program_end = std::max(result_.program_end, result_.makespan);
  result_.sequential = timings_.sequential();
  result_.critical_path = timings_.critical_path();
  result_.lower_bound = std::max(result_.critical_path, timings_.work_bound());
  // The bound adds the same times in another order, which may round the other way.
  if (result_.lower_bound <= result_.makespan * (1 + 1e-9))
    result_.lower_bound = std::min(result_.lower_bound, result_.makespan);
  result_.counters = sites_.all.front().policy->counters();
  for (Site& site : sites_.all) {
    result_.policy_seconds += site.policy->seconds();
    if (&site == &sites_.all.front()) continue;
    for (const Counter& counter : site.policy->counters()) {
      const auto sum = std::ranges::find(result_.counters, counter.name, &Counter::name);
      if (sum != result_.counters.end()) sum->value += counter.value;
    }
  }
  if (asked_for_times_ && timed_tasks_ > 0)
    result_.prediction_error = misprediction_ / timed_tasks_;
  if (memories_) {
    result_.bytes_moved += memories_->bytes_moved;
    result_.evictions = memories_->evictions;
  }
}

// From ready to done.

void Simulator::set_idle(int worker, bool idle) {
  const auto [site, index] = sites_.workers[worker];
  stir(site).set_idle(index, idle);
}

Site& Simulator::stir(int site) {
  if (!std::exchange(sites_.all[site].stirred, true)) stirred_.push_back(site);
  return sites_.all[site];
}

bool Simulator::ask(int worker) {
  Site& site = sites_.all[sites_.workers[worker].site];
  const std::optional<Task> given = site.policy->pop(worker_of(worker));
  if (!given) return false;
  const auto task = static_cast<Id>(given->id());
  const std::string& policy = options_.scheduler;
  if (&given->source() != this || given->id() >= dag_.tasks)
    throw SchedulerError(fmt::format("scheduler '{}' returned a task of another run", policy));
  if (nodes_[task].stage < Stage::ready) throw policy_fault::not_ready(policy, name(task));
  if (nodes_[task].stage > Stage::ready) throw policy_fault::twice(policy, name(task));
  if (!timings_.can_run(task, worker))
    throw policy_fault::misplaced(policy, name(task), view_.workers[worker].name);
  site.urgent -= graph_.tasks[task].priority > 0;
  site.tied -= graph_.tasks[task].worker >= 0;
  if (is_core(worker)) cores_[worker].chain = 0;
  take(task, worker);
  return true;
}

/// Of the ranks, only those on which something has happened are asked.
void Simulator::ask_idle() {
  if (!apart_) return ask_idle(sites_.all.front());
  for (; !stirred_.empty(); stirred_.pop_back()) {
    Site& site = sites_.all[stirred_.back()];
    ask_idle(site);
    site.stirred = false;
  }
}

/// In the order of their indices, and again while that gives any of them a task.
void Simulator::ask_idle(Site& site) {
  for (bool again = true; std::exchange(again, false);) {
    int refused = -1;
    for (int index = -1; site.policy->holds_tasks() && (index = site.next_idle(index + 1)) >= 0;) {
      const int worker = site.workers[index];
      if (refused >= 0 && timings_.alike(refused, worker)) continue;
      if (ask(worker)) {
        again = true;
      } else if (site.policy->greedy() && site.tied == 0) {
        refused = worker;
      }
    }
  }
}

void Simulator::take(Id task, int worker) {
  timings_.require_time(task, worker);
  nodes_[task].stage = Stage::taken;
  result_.runs[task].worker = worker;
  set_idle(worker, false);
  if (!is_core(worker)) {
    device_of(worker).launching = task;
    ++device_of(worker).jobs;
    return launch(worker);
  }
  Core& core = cores_[worker];
  Job& job = core.job;
  job.task = task;
  job.earliest = now_ + (core.free_since < now_ || now_ == 0 ? platform_.overheads.wake
                                                             : platform_.overheads.task);
  if (memories_) memories_->stage(task, memory_of(worker), false, job.pins);
  count_awaited(job);
  if (job.awaited == 0) start_on_core(worker);
}

void Simulator::count_awaited(Job& job) const {
  if (!starts_early(job.task)) return;
  for (const Dag::Arc arc : dag_.predecessors[job.task])
    job.awaited += nodes_[arc.node].stage == Stage::taken;
}

void Simulator::await_inputs(Job& job, int worker) {
  job.earliest = std::max(job.earliest, edges_arrive(job.task, worker));
  if (memories_)
    job.earliest =
        std::max(job.earliest, memories_->arrival(job.task, memory_of(worker), job.pins));
  if (!paper_model_) return;
  for (const Dag::Arc arc : dag_.predecessors[job.task]) {
    const TaskGraph::Edge* edge = dag_.edge_of(arc.datum);
    if (edge != nullptr && result_.runs[arc.node].worker != worker)
      result_.bytes_moved += edge->cost;
  }
}

/// An edge's cost runs from the end of its first task, wherever the second is going to run.
double Simulator::edges_arrive(Id task, int worker) const {
  double latest = now_;
  if (!dag_.has_edge_costs) return latest;
  for (const Dag::Arc arc : dag_.predecessors[task]) {
    const TaskGraph::Edge* edge = dag_.edge_of(arc.datum);
    if (edge == nullptr || result_.runs[arc.node].worker == worker) continue;
    const bool ended = nodes_[arc.node].stage >= Stage::ended;
    latest = std::max(latest, (ended ? result_.runs[arc.node].end : now_) + edge->cost);
  }
  return latest;
}

/// The task's time on the worker, which it enters in the accounts.
double Simulator::charge(Id task, int worker) {
  double seconds = timings_.actual(task, worker);
  const int own_node = view_.workers[worker].numa_node;
  if (!first_user_.empty() && is_core(worker) && own_node >= 0) {
    dag_.for_each_datum(task, [&](Id datum, Mode /*mode*/) {
      int& first = first_user_[datum];
      // Data from another rank is a copy, which this worker is the first to touch.
      if (first < 0 || memory_of(first) != memory_of(worker)) first = worker;
      if (view_.workers[first].numa_node != own_node)
        seconds += dag_.bytes_of(datum) * platform_.numa_seconds_per_byte;
    });
  }
  result_.work += seconds;
  if (seconds > 0) {
    misprediction_ += std::abs(seconds - timings_.predicted(task, worker)) / seconds;
    ++timed_tasks_;
  }
  return seconds;
}

void Simulator::start_on_core(int worker) {
  Job& job = cores_[worker].job;
  await_inputs(job, worker);
  if (memories_) memories_->release(job.task, job.pins);
  const double seconds = charge(job.task, worker);
  result_.runs[job.task].start = job.earliest;
  if (dag_.children[job.task].empty())
    return plan(job.earliest + seconds, Happening::ends, job.task);
  parents_[job.task].duration = seconds;
  plan(job.earliest, Happening::submits, job.task);
}

void Simulator::end_on_core(Id task) {
  const int worker = result_.runs[task].worker;
  Core& core = cores_[worker];
  result_.runs[task].end = core.free_since = now_;
  finish(task);
  const bool may_run_at_once = core.resumable.empty() && ++core.chain < longest_chain;
  if (const Id next = route(worker, may_run_at_once); next != none) {
    take(next, worker);
  } else {
    free_core(worker);
  }
  ask_idle();
}

/// A task that waited for its children comes before the policy's.
void Simulator::free_core(int worker) {
  Core& core = cores_[worker];
  core.free_since = now_;
  set_idle(worker, core.resumable.empty());
  if (core.resumable.empty()) {
    core.job.task = none;
    ask(worker);
    return;
  }
  core.job.task = core.resumable.back();
  core.resumable.pop_back();
  result_.pauses[parents_[core.job.task].pause].to = now_;
  plan(now_, Happening::submits, core.job.task);
}

void Simulator::finish(Id task) {
  Node& node = nodes_[task];
  const Simulation::Run& run = result_.runs[task];
  node.stage = Stage::ended;
  result_.makespan = std::max(result_.makespan, run.end);
  Site& site = stir(site_of(task));
  if (site.policy->is_exclusive(timings_.for_a_device(task))) {
    site.policy->done(task_of(task), worker_of(run.worker));
    node.stage = Stage::done;
    if (!slots_.empty()) site.free_slots.push_back(slots_[task]);
    ask_idle();
  }
  node.stage = Stage::done;
  ++done_;
  pass_turns(task);
  for (const Dag::Arc arc : dag_.successors[task])
    if (!node.released_early || !starts_early(arc.node)) release(arc.node);

  const Id scope = dag_.scope_of(task);
  Submitter& submitter = scope == dag_.program() ? program_ : parents_[scope];
  if (--submitter.unfinished != submitter.waits_until) return;
  submitter.waits_until.reset();
  if (scope == dag_.program()) return plan(now_, Happening::submits, scope);
  const int home = result_.runs[scope].worker;
  cores_[home].resumable.push_back(scope);
  if (cores_[home].job.task == none) free_core(home);
}

}  // namespace tessera::sim

tessera::Simulation tessera::simulate(const TaskGraph& graph, const Platform& platform,
                                      const SimulationOptions& options) {
  return sim::Simulator(graph, platform, options).run();
}
