#include "explain.hpp"

#include <algorithm>

#include "inputs.hpp"
#include "parts.hpp"
#include "words.hpp"

namespace tessera::analysis {
namespace {

using Node = Trace::Node;
using Time = Trace::Time;

std::string span(Time time) { return duration(seconds(time)); }

std::string named(const Trace& trace, Node task) {
  return label(trace.name(trace.task(task).name)) + " #" + std::to_string(task);
}

std::string worker_of(const Trace& trace, Node task) {
  return label(trace.machine().workers[static_cast<std::size_t>(trace.task(task).worker)].name());
}

/// "4 KiB of x"
std::string contents(const Trace& trace, std::uint32_t tile, std::uint64_t bytes) {
  const std::string_view store = trace.tile(tile).store.name;
  return data_size(static_cast<double>(bytes)) + (store.empty() ? "" : " of " + label(store));
}

std::string described(const Trace& trace, const Trace::Transfer& transfer) {
  return contents(trace, transfer.tile, transfer.bytes) + " from " +
         label(trace.machine().memories[static_cast<std::size_t>(transfer.from)].name);
}

std::string described(const Trace& trace, const Trace::Message& message) {
  return "a message with " + contents(trace, message.tile, message.bytes) + " from rank " +
         std::to_string(message.from);
}

/// The task that ended last among those that it is shown.
struct Latest {
  void show(Node id, Time ended) {
    if (task != Trace::no_task && ended <= time) return;
    task = id;
    time = ended;
  }

  Node task = Trace::no_task;
  Time time = 0;
};

Latest last_input(const Trace& trace, Node task) {
  Latest latest;
  for (const Node node : trace.predecessors(task)) {
    for (const Node id : trace.is_join(node) ? trace.predecessors(node) : std::span(&node, 1)) {
      latest.show(id, trace.task(id).ended);
    }
  }
  return latest;
}

/// Of the tasks that commute with this one and had their turn before it, the last that had started
/// by `to` and had not ended before `from`.
Latest turn_before(const TaskIndex& index, Node task, Time from, Time to) {
  const Trace& trace = index.trace();
  std::vector<std::uint32_t> tiles;
  for (const Trace::Use use : trace.uses(task)) {
    if (use.mode() == Mode::commute) tiles.push_back(use.tile());
  }
  Latest latest;
  if (tiles.empty()) return latest;
  std::ranges::sort(tiles);
  const auto shares = [&](Trace::Use use) {
    return use.mode() == Mode::commute && std::ranges::binary_search(tiles, use.tile());
  };
  const Time started = trace.task(task).started;
  index.each_between(from, to, [&](Node id, const Trace::Task& other) {
    if (id != task && other.ended <= started && std::ranges::any_of(trace.uses(id), shares)) {
      latest.show(id, other.ended);
    }
    return true;
  });
  return latest;
}

/// A ready task that this worker could have run, and whose own worker was busy.
Node waiting_elsewhere(const TaskIndex& index, int worker, Time time) {
  // Each look costs a search, and with so many tasks ready the first few tell the story.
  int looks_left = 16;
  Node found = Trace::no_task;
  index.each_ready(time, [&](Node id, const Trace::Task& task) {
    if (task.outcome == Trace::Outcome::cancelled || task.worker == worker ||
        index.trace().rank(id) != index.trace().machine().workers[worker].info().rank ||
        !index.could_run(worker, id)) {
      return true;
    }
    const TaskIndex::Stretch before = index.stretch_before(task.worker, -1, task.started);
    const bool queued = before.task != Trace::no_task && before.to > time;
    if (queued && turn_before(index, id, time + 1, time).task == Trace::no_task) found = id;
    return found == Trace::no_task && --looks_left > 0;
  });
  return found;
}

/// Fills in the reason if the worker's next task was ready.
bool explain_ready(const TaskIndex& index, Time time, WhyIdle& why) {
  using enum WhyIdle::Reason;
  const Trace& trace = index.trace();
  const Trace::Task task = trace.task(why.task);
  if (task.ready > time || task.started <= time) return false;
  const std::string next = "Its next task, " + named(trace, why.task) + ", was ready";
  if (const Trace::Transfer* moved = index.last_transfer(why.task, time, task.started)) {
    why.reason = transfer;
    why.text = next + ", but waited for " + described(trace, *moved) + ".";
  } else if (why.awaited = turn_before(index, why.task, time + 1, time).task;
             why.awaited != Trace::no_task) {
    why.reason = dependency;
    why.text = next + ", but commutes with " + named(trace, why.awaited) + ", which had the data.";
  } else {
    why.reason = overhead;
    why.text = next + ". It started " + span(task.started - std::max(task.ready, why.from)) +
               " after both it and the worker were free.";
  }
  return true;
}

/// The worker's next task was not ready, or was paused.
void explain_blocked(const Trace& trace, Time time, WhyIdle& why) {
  const Trace::Task task = trace.task(why.task);
  const std::string next = "Nothing was ready for it. Its next task, " + named(trace, why.task);
  why.reason = WhyIdle::Reason::dependency;
  if (task.started <= time) {
    Latest child;
    const Trace::Scope children = trace.children(why.task);
    for (Node id = children.first; id < children.end; ++id) {
      const Trace::Task one = trace.task(id);
      if (one.submitted > why.to) break;
      if (one.ended <= why.to) child.show(id, one.ended);
    }
    why.awaited = child.task;
    why.text = next + ", waited for its children";
    if (child.task != Trace::no_task) why.text += ", last for " + named(trace, child.task);
  } else if (const Latest input = last_input(trace, why.task);
             input.task != Trace::no_task && input.time > time) {
    why.awaited = input.task;
    why.text =
        next + ", waited for " + named(trace, input.task) + " on " + worker_of(trace, input.task);
  } else if (const Trace::Message* message = last_message(trace, why.task);
             message != nullptr && message->delivered > time) {
    why.reason = WhyIdle::Reason::message;
    why.awaited = message->sender;
    why.text = next + ", waited for " + described(trace, *message);
  } else if (why.awaited = trace.parent(why.task); why.awaited != Trace::no_task) {
    why.text = next + ", was yet to be submitted by its parent, " + named(trace, why.awaited);
  } else {
    why.reason = WhyIdle::Reason::submission;
    why.text = next + ", could have run, but the program submitted it only " +
               span(task.submitted - time) + " later";
  }
  why.text += ".";
}

}  // namespace

WhyStarted why_started(const TaskIndex& index, Node task) {
  using enum WhyStarted::Reason;
  const Trace& trace = index.trace();
  const Trace::Task times = trace.task(task);
  const Latest input = last_input(trace, task);
  WhyStarted why{.since = times.submitted, .last_input = input.task};
  const auto blame = [&](WhyStarted::Reason reason, Node other, Time time) {
    why.reason = reason;
    why.task = other;
    why.since = std::min(time, times.started);
  };

  if (input.task != Trace::no_task && input.time > why.since)
    blame(predecessor, input.task, input.time);
  const Trace::Message* const last = last_message(trace, task);
  if (last != nullptr && last->arrived > why.since) blame(message, last->sender, last->arrived);
  const TaskIndex::Stretch before = index.stretch_before(times.worker, times.stream, times.started);
  if (before.task != Trace::no_task && std::min(before.to, times.started) > why.since) {
    blame(worker_busy, before.task, before.to);
  }
  if (const Latest turn = turn_before(index, task, why.since, times.started);
      turn.task != Trace::no_task && turn.time > times.ready) {
    blame(commute, turn.task, turn.time);
  }
  why.transfer = index.last_transfer(task, why.since, times.started);
  if (why.transfer != nullptr) blame(transfer, Trace::no_task, why.transfer->ended);

  const Time delay = times.started - why.since;
  const std::string started =
      delay == 0 ? "started as soon as " : "started " + span(delay) + " after ";
  const std::string was_ready = "It was ready for " + span(times.started - times.ready) + ", but ";
  switch (why.reason) {
    case submitted:
      why.text = "Nothing held it back: it " + started + "it was submitted.";
      break;
    case predecessor:
      why.text = "Its last input came from " + named(trace, why.task) + " on " +
                 worker_of(trace, why.task) + ". It " + started + "that ended.";
      break;
    case message:
      why.text = "Its last input was " + described(trace, *last) + ", which took " +
                 span(last->arrived - last->sent) + ". It " + started + "that arrived.";
      break;
    case commute:
      why.text = was_ready + named(trace, why.task) +
                 ", with which it commutes, had the data. It " + started + "that ended.";
      break;
    case transfer:
      why.text = was_ready + "waited for " + described(trace, *why.transfer) + ". It " + started +
                 "that arrived.";
      break;
    case worker_busy:
      why.text = was_ready + worker_of(trace, task) + " was busy, last with " +
                 named(trace, why.task) + ". It " + started + "the worker was free.";
      break;
  }
  return why;
}

WhyIdle why_idle(const TaskIndex& index, int worker, Time time, int stream) {
  using enum WhyIdle::Reason;
  const Trace& trace = index.trace();
  if (time < index.start()) {
    return {.reason = outside,
            .from = std::min<Time>(0, time),
            .to = index.start(),
            .text = "No task had been submitted yet."};
  }
  if (time >= index.end()) {
    return {.reason = outside,
            .from = index.end(),
            .to = std::max(trace.end(), time),
            .text = "The last task had ended."};
  }
  const TaskIndex::Stretch before = index.stretch_before(worker, stream, time + 1);
  if (before.task != Trace::no_task && before.to > time) {
    return {.task = before.task,
            .from = before.from,
            .to = before.to,
            .text = "It ran " + named(trace, before.task) + "."};
  }
  const TaskIndex::Stretch after = index.stretch_after(worker, stream, time + 1);
  const bool has_next = after.task != Trace::no_task;
  WhyIdle why{.task = after.task,
              .from = before.task == Trace::no_task ? index.start() : before.to,
              .to = has_next ? after.from : index.end()};
  if (has_next && explain_ready(index, time, why)) return why;

  if (const Node other = waiting_elsewhere(index, worker, time); other != Trace::no_task) {
    const Trace::Task task = trace.task(other);
    const bool is_short = task.ended - task.started < short_task(trace);
    std::string but = "the policy left it waiting for ";
    if (is_short)
      but = "at " + span(task.ended - task.started) + " it was too short to gain by leaving ";
    if (trace.hints(other).only_worker >= 0) but = "the program tied it to ";
    why.reason = is_short ? overhead : imbalance;
    why.task = other;
    why.text = named(trace, other) + " was ready, but " + but + worker_of(trace, other) + ".";
  } else if (has_next) {
    explain_blocked(trace, time, why);
  } else {
    bool tasks_left = false;
    index.each_between(time + 1, index.end(), [&](Node, const Trace::Task&) {
      tasks_left = true;
      return false;
    });
    why.reason = tasks_left ? no_more_work : transfer;
    why.text = tasks_left ? "Nothing was ready for it, and the remaining tasks ran elsewhere."
                          : "The last task had ended, and data was still on the way.";
  }
  return why;
}

}  // namespace tessera::analysis
