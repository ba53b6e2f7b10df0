// A draft becomes a record in a log: the program's, a task's, or a recording's.
#include <fmt/core.h>

#include <cstring>

#include "checks.hpp"
#include "cpu_worker.hpp"
#include "engine.hpp"
#include "recording.hpp"

namespace tessera::detail {
namespace {

constexpr std::size_t longest_name = UINT16_MAX;
constexpr std::size_t most_record_bytes = std::size_t{1} << 31U;

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) & ~(unit - 1);
}

/// Builds a record in the log and publishes it. `write_data(uses, regions)` fills in those.
template <class WriteData>
inline Record& write_record(TaskLog& log, const Record& header, std::string_view name,
                            void* closure, WriteData write_data) {
  const ClosureType& type = *header.type;
  const std::size_t name_offset =
      sizeof(Record) + header.use_count * sizeof(Use) + header.region_count * sizeof(Region);
  const std::size_t name_end = name_offset + name.size();
  std::byte* start = log.reserve(name_end + type.alignment + type.bytes + alignof(Record));
  // A worker read these lines a window ago; asking for them early hides the wait.
  __builtin_prefetch(start + 512, 1);
  __builtin_prefetch(start + 576, 1);

  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::size_t closure_offset = round_up(address + name_end, type.alignment) - address;
  type.move(start + closure_offset, closure);
  auto& record = *::new (start) Record(header);
  record.closure_offset = static_cast<std::uint32_t>(closure_offset);
  record.bytes = static_cast<std::uint32_t>(round_up(closure_offset + type.bytes, alignof(Record)));
  record.name_size = static_cast<std::uint16_t>(name.size());
  auto* uses = reinterpret_cast<Use*>(&record + 1);
  write_data(uses, reinterpret_cast<Region*>(uses + header.use_count));
  name.copy(reinterpret_cast<char*>(start + name_offset), name.size());
  if (header.counted) record.for_each_counted_store(retain);
  log.publish(record.bytes);
  return record;
}

Record& write_record(TaskLog& log, Record header, std::string_view name, void* closure,
                     const Footprint& data) {
  header.use_count = static_cast<std::uint32_t>(data.uses.size());
  header.region_count = static_cast<std::uint32_t>(data.regions.size());
  header.declared_count = static_cast<std::uint32_t>(data.declared);
  return write_record(log, header, name, closure, [&](Use* uses, Region* regions) {
    std::ranges::uninitialized_copy(data.uses, std::span(uses, data.uses.size()));
    std::ranges::uninitialized_copy(data.regions, std::span(regions, data.regions.size()));
  });
}

void check_closure(const Draft& draft, const Footprint& data, bool recording) {
  if (draft.name.size() > longest_name) {
    throw Error(fmt::format("task '{:.40}...' has a name of {} bytes; the limit is {}", draft.name,
                            draft.name.size(), longest_name));
  }
  if (data.uses.size_bytes() + data.regions.size_bytes() + draft.type->bytes > most_record_bytes) {
    throw Error(
        fmt::format("task '{}' uses {} tiles, which is too many for one task. Use larger tiles",
                    draft.name, data.uses.size()));
  }
  if (draft.type->counts_iterations && !recording) {
    throw Error(
        fmt::format("task '{}' takes ts::iteration, which has a value only in a replay. "
                    "Submit it inside record(), or pass the number",
                    draft.name));
  }
  if (!draft.type->repeatable && recording) {
    throw Error(
        fmt::format("task '{}' uses up a move-only argument, so it cannot be replayed. Take "
                    "the argument by reference",
                    draft.name));
  }
}

}  // namespace

/// `write(log)` writes the record.
inline void Engine::add_to_program(const Record& header, auto write) {
  bool ring = false;
  {
    const std::lock_guard lock(submit_lock_);
    write(program.log);
    ring = idle.bell_armed();  // Rule S4 of idle.hpp.
  }
  if (!header.plain || !dispatcher.run_at_once()) return admit_program();
  if (ring) [[unlikely]] {
    find_seat();
    idle.ring_bell();
  }
}

inline void Engine::add_to_children(Frame& frame, const Record& header, auto write) {
  CpuWorker& worker = *frame.worker;
  Children& children = worker.children_of(frame);
  write(children.scope.log);
  if (worker.may_run_in_order(header)) {
    worker.offer(children);
  } else {
    worker.admit_children(children);
  }
}

/// Holds the submitter back while the window is full. It may run other tasks meanwhile.
inline void Engine::before_submit(Frame* frame) {
  if (frame == nullptr) {
    if (program.log.written() >= next_check_.load(std::memory_order_relaxed)) [[unlikely]]
      check_window();
  } else if (Children* children = frame->children) {
    if (children->scope.log.written() - children->joined_until >= options.window &&
        (!frame->made_extras || frame->made_extras->open_holds == 0)) [[unlikely]] {
      frame->worker->join(*children, false);
    }
  }
  if (cancelled.load(std::memory_order_relaxed)) [[unlikely]]
    throw_if_cancelled();
}

inline void Engine::add(Frame* frame, const Record& header, auto write) {
  if (frame != nullptr) return add_to_children(*frame, header, write);
  add_to_program(header, write);
}

void Engine::append(Frame* frame, Record header, void* closure, const Footprint& data) {
  add(frame, header, [&](TaskLog& log) { write_record(log, header, {}, closure, data); });
}

[[gnu::noinline]] void Engine::submit_as(Role role, const Draft& draft) {
  Frame* frame = frame_in(*this);
  if (frame != nullptr) cpu_worker_of(*frame, "submit");
  Recorder* recorder = recorder_for(*this);
  if (recorder == nullptr) before_submit(frame);

  // Nothing below runs a task, so no other submit can come between on this thread.
  thread_local Outline outline;
  outline.resolve(*this, frame,
                  role == Role::task ? "task" : (role == Role::replay ? "replay" : "reset"), draft);
  const Footprint data = outline.footprint();
  check_closure(draft, data, recorder != nullptr);

  Record header{.type = draft.type, .submitted = trace ? clock_now() : 0, .role = role};
  if (role != Role::task) {
    header.kinds = CpuBackend::kind.bit();
    header.any_cpu = dispatcher.run_at_once();
  } else if (draft.hints == nullptr && draft.type->kinds == CpuBackend::kind.bit() && cpus_ > 0) {
    header.kinds = CpuBackend::kind.bit();
    header.any_cpu = true;
  } else {
    place(machine(), draft, data, header);
    header.any_cpu = header.kinds == CpuBackend::kind.bit() && header.worker < 0;
  }
  header.kept = recorder != nullptr;
  header.counted = outline.counted() && !header.kept;
  header.commutes = outline.commutes();
  // A task that runs in order lets go of its stores before it knows whether it was overtaken, and
  // the program's scope keeps its histories in the pieces.
  header.plain = header.any_cpu && header.priority == 0 && !(header.counted && frame == nullptr);

  if (recorder != nullptr) {
    recorder->add(write_record(recorder->log(), header, draft.name, draft.closure, data));
  } else {
    add(frame, header,
        [&](TaskLog& log) { write_record(log, header, draft.name, draft.closure, data); });
  }
}

/// The common case, with nothing to work out: a bare lambda that reads and writes whole pieces.
inline void Engine::submit_task(const Draft& draft) {
  const ClosureType& type = *draft.type;
  Frame* frame = frame_in(*this);
  bool simple = draft.hints == nullptr && type.kinds == CpuBackend::kind.bit() &&
                !type.counts_iterations && this_thread.recorder == nullptr &&
                draft.name.size() <= longest_name && cpus_ > 0 &&
                (frame == nullptr ? draft.declarations.size() <= UINT16_MAX
                                  : frame->worker != nullptr && draft.declarations.empty());
  for (const Declaration& declaration : draft.declarations) {
    const Piece* piece = declaration.target.piece;
    simple = simple && declaration.mode <= Mode::write && piece != nullptr &&
             piece->pass.load(std::memory_order_relaxed) == id;
  }
  if (!simple) return submit_as(Role::task, draft);

  before_submit(frame);
  const auto count = static_cast<std::uint32_t>(draft.declarations.size());
  const Record header{.type = &type,
                      .submitted = trace ? clock_now() : 0,
                      .use_count = count,
                      .declared_count = count,
                      .kinds = CpuBackend::kind.bit(),
                      .any_cpu = true,
                      .plain = true};
  add(frame, header, [&](TaskLog& log) {
    write_record(log, header, draft.name, draft.closure, [&](Use* uses, Region* /*regions*/) {
      for (const Declaration& declared : draft.declarations) {
        ::new (uses++) Use{declared.target.piece, declared.mode, false, declared.position, 0};
      }
    });
  });
}

[[gnu::flatten]] void submit(Engine& engine, const Draft& draft) { engine.submit_task(draft); }

}  // namespace tessera::detail
