#include "holds.hpp"

#include <algorithm>
#include <tessera/detail/closure.hpp>
#include <unordered_set>

#include "checks.hpp"
#include "cpu_worker.hpp"
#include "engine.hpp"
#include "ranks/ranks.hpp"
#include "recording.hpp"

namespace tessera::detail {
namespace {

struct HoldClosure : ClosureDefaults {
  void operator()(const Call& /*call*/) const {}
  Hold* hold;
};

Hold* hold_of(const Node& node) {
  return node.role == Role::hold ? static_cast<HoldClosure*>(node.record->closure())->hold
                                 : nullptr;
}

bool same_owner(const Hold& a, const Hold& b) {
  return a.frame == b.frame && (a.frame != nullptr || a.thread == b.thread);
}

void finish_hold(Engine& engine, Node& node, NodeList& ready) {
  node.record->dispose();
  engine.finish(node, ready);
}

}  // namespace

/// The holds of the same owner from which a path of edges leads to `wanted`. Every node on the way
/// is blocked by such a hold, so it stays as it is.
std::vector<Hold*> Holds::blockers_of(const Hold& wanted) {
  const auto leads_there = [&](const Hold& hold) {
    std::vector<Node*> frontier{hold.node.load()};
    std::unordered_set<const Node*> seen;
    while (!frontier.empty()) {
      Node& node = *frontier.back();
      frontier.pop_back();
      if (hold_of(node) == &wanted) return true;
      const std::lock_guard edges(node.lock);
      for (Node* successor : node.successor_list()) {
        if (seen.insert(successor).second) frontier.push_back(successor);
      }
    }
    return false;
  };
  std::vector<Hold*> blockers;
  if (open_count_.load() == 0 || wanted.node.load() != nullptr) return blockers;
  // Edges inside a batch are added without the nodes' locks.
  const std::lock_guard batch(wanted.frame != nullptr ? wanted.frame->worker->children_lock
                                                      : wanted.engine->program_lock);
  const std::lock_guard lock(mutex_);
  for (Hold* hold : open_) {
    if (same_owner(*hold, wanted) && leads_there(*hold)) blockers.push_back(hold);
  }
  return blockers;
}

Hold* Holds::wait_for(Engine& engine, Frame* frame, const Footprint& data, bool counted,
                      bool force) {
  auto hold = std::make_unique<Hold>(engine, frame);
  std::optional<CpuWorker::Suspension> suspension;
  if (frame != nullptr) hold->waiter = &suspension.emplace(*frame->worker);
  HoldClosure closure{{}, hold.get()};
  engine.append(
      frame,
      {.type = &ClosureOperations<HoldClosure>::type, .role = Role::hold, .counted = counted},
      &closure, data);

  const auto granted = [&] { return hold->node.load() != nullptr; };
  if (frame == nullptr && open_count_.load() != 0) {
    // The search for blockers may be long, and is seldom needed.
    constexpr std::int64_t time_before_searching = 1'000'000;
    engine.await({[&, end = clock_now() + time_before_searching] {
      return granted() || clock_now() > end;
    }});
  }
  const std::vector<Hold*> blockers = blockers_of(*hold);
  if (!blockers.empty() && !force) {
    hold.release()->abandoned = true;
    throw Error(
        "this waits for data that the caller itself holds from acquire, or for tasks behind "
        "that hold, so it would wait for ever. Release the data first");
  }
  hold->broke_others = !blockers.empty();
  for (Hold* blocker : blockers) release(*blocker);

  if (frame != nullptr) {
    const CpuWorker::Pause pause(*frame->worker, *frame->children, false);
    suspension->wait();
  } else {
    engine.await({granted});
  }
  return hold.release();
}

void Holds::grant(Node& node, NodeList& ready) {
  Engine& engine = node.scope->engine;
  Hold* hold = hold_of(node);
  node.state.store(NodeState::running, std::memory_order_relaxed);
  if (hold->abandoned) {
    delete hold;
    return finish_hold(engine, node, ready);
  }
  // A thread may go on, and delete the hold, as soon as it has its node.
  Waiter* task = hold->waiter;
  hold->node.store(&node);
  if (task != nullptr) {
    task->notify(ready);
  } else {
    engine.progress.signal();
  }
}

void Holds::list(Hold& hold) {
  const std::lock_guard lock(mutex_);
  hold.listed = true;
  open_.push_back(&hold);
  open_count_.store(open_.size());
  if (hold.frame != nullptr) ++hold.frame->extras().open_holds;
}

void Holds::release(Hold& hold) noexcept {
  Engine& engine = *std::exchange(hold.engine, nullptr);
  if (hold.listed) {
    if (engine.ranks && hold.frame == nullptr)
      engine.ranks->release(hold, hold.node.load()->record->footprint());
    const std::lock_guard lock(mutex_);
    std::erase(open_, &hold);
    open_count_.store(open_.size());
    if (hold.frame != nullptr) --hold.frame->extras().open_holds;
  }
  Node* node = hold.node.load();
  if (node == nullptr) return;
  if (hold.staged) hold.staging.unstage(node->record->footprint());
  const Engine::Routing routing(engine);
  NodeList ready;
  finish_hold(engine, *node, ready);
  engine.route(ready);
}

void Holds::release_all(const std::function<bool(const Hold&)>& which) noexcept {
  std::vector<Hold*> chosen;
  {
    const std::lock_guard lock(mutex_);
    std::ranges::copy_if(open_, std::back_inserter(chosen),
                         [&](Hold* hold) { return which(*hold); });
  }
  for (Hold* hold : chosen) release(*hold);
}

bool Holds::held_by_this_thread() {
  if (open_count_.load() == 0) return false;
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(open_, [](const Hold* hold) {
    return hold->frame == nullptr && hold->thread == std::this_thread::get_id();
  });
}

Hold* acquire(Engine& engine, bool brief, std::span<const Declaration> declarations) {
  const char* verb = brief ? "get" : "acquire";
  if (recorder_for(engine) != nullptr) refuse_in_recording(verb);
  Frame* frame = frame_in(engine);
  if (frame != nullptr) cpu_worker_of(*frame, verb);

  // The program cannot wait for its turn among commuting tasks, so it simply writes.
  std::vector<Declaration> ordered;
  for (const Declaration& declaration : declarations) {
    if (declaration.mode == Mode::commute) ordered.emplace_back(declaration).mode = Mode::write;
  }
  if (!ordered.empty()) declarations = ordered;  // An access has one mode.
  Outline outline;
  outline.resolve(engine, frame, verb, {{}, nullptr, nullptr, declarations, nullptr, false});
  Footprint data = outline.footprint();
  const TracedWaiting waiting(frame == nullptr ? engine.trace.get() : nullptr,
                              Trace::Wait::For::data, data.uses);

  Ranks* ranks = frame == nullptr ? engine.ranks.get() : nullptr;
  if (ranks != nullptr) ranks->begin_hold(brief, data);

  // A task that has just run the children it needs has nothing to wait for.
  Children* children = frame != nullptr ? frame->children : nullptr;
  if (children != nullptr) frame->worker->run_children_using(*children, data.uses);
  const bool needs_no_record =
      brief && frame != nullptr && data.regions.empty() && data.uses.size() == 1 &&
      (children == nullptr || frame->worker->none_conflict(*children, data.uses[0]));
  const auto release_hold = [](Hold* hold) { detail::release(hold); };
  std::unique_ptr<Hold, decltype(release_hold)> hold;
  const auto wait = [&] {
    hold.reset(engine.holds.wait_for(engine, frame, data, outline.counted(), false));
  };
  if (needs_no_record) {
    hold.reset(new Hold(engine, frame));
  } else if (ranks != nullptr) {
    ranks->or_stop_all(wait);
    ranks->end_hold();
  } else {
    wait();
  }
  if (needs_no_record) {
    hold->only_use = data.uses[0];
    data.uses = {&hold->only_use, 1};
  } else {
    data = hold->node.load()->record->footprint();
  }

  if (engine.troubled.load(std::memory_order_relaxed)) {
    if (const FailurePtr failure = check_inputs(data.uses)) {
      if (frame == nullptr || frame->children != nullptr) {
        (frame != nullptr ? frame->children->scope : engine.program).errors().mark_seen(failure);
      }
      std::rethrow_exception(failure->error);
    }
  }
  hold->call = {data.uses.data(), hold->staging.stage(data, engine.coherence.get()), nullptr, 0, 0};
  hold->staged = true;
  if (brief) return hold.release();
  for (const Declaration& declaration : declarations) {
    Store& store = *declaration.target.store;
    if (!hold->stores.empty() && hold->stores.back().target().store == &store) continue;
    retain(store);
    hold->stores.emplace_back(Target{&store, nullptr});
  }
  if (ranks != nullptr) ranks->keep(*hold, data);
  engine.holds.list(*hold);
  return hold.release();
}

const Call& call_of(const Hold& hold) { return hold.call; }

void release(Hold* hold) noexcept {
  if (hold->engine != nullptr) hold->engine->holds.release(*hold);
  delete hold;
}

}  // namespace tessera::detail
