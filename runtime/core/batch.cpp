#include "batch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bursts.hpp"
#include "device_job.hpp"
#include "engine.hpp"
#include "layout.hpp"

namespace tessera::detail {
namespace {

constexpr std::string_view batch_name = "batch";
constexpr std::size_t region_alignment = 256;
// Making a graph takes about as long as launching its members so many times.
constexpr std::size_t launches_for_a_graph = 5;

/// Its closure is a pointer to the batch. A device's worker knows it, and does not call `run`.
constexpr ClosureType batch_type = [] {
  ClosureType type{};
  type.destroy = [](void* closure) {
    for (Record* member : (*static_cast<Batch**>(closure))->members()) member->dispose();
  };
  type.bytes = sizeof(void*);
  type.alignment = alignof(void*);
  type.kinds = ~CpuBackend::kind.bit();
  type.repeatable = true;
  return type;
}();

/// Queues on the job's own stream what a `DeviceGraph` would capture.
struct StreamSink {
  void copy(std::span<const Copy> copies) { staging.copy(Direction::within_device, copies); }
  void fill(const Copy& region, std::span<const std::byte> element) {
    staging.fill(region, element);
  }
  void launch(const std::function<void(void*)>& task) { staging.launch(task); }

  DeviceStaging& staging;
};

Handle make_arena(Engine& engine, std::size_t bytes) {
  // Far above the numbers of other data, which must not depend on when a replay became a graph.
  constexpr std::uint64_t first_id = std::uint64_t{1} << 56U;
  Layout layout = vector_layout<std::byte>(bytes);
  complete(layout, true);
  // No task on the host touches it, so it may exceed the host's memory as a dry run's data may.
  auto* store =
      new Store({engine.id, first_id + engine.new_serial(), 0, true}, layout, Lifecycle{}, nullptr);
  // Only the batch uses it, and no replay is running when that goes: so it needs no link.
  return Handle({store, store->only_piece()});
}

}  // namespace

Batch::Batch(Engine& engine, Worker worker, std::vector<Record*> members,
             std::vector<std::vector<std::uint32_t>> predecessors)
    : engine_(engine),
      worker_(worker),
      members_(std::move(members)),
      predecessors_(std::move(predecessors)) {
  collect_uses();
  is_graph() ? lay_out_arena() : lay_out_slots();
}

Batch* Batch::of(Record& record) {
  return record.type == &batch_type ? *static_cast<Batch**>(record.closure()) : nullptr;
}

void Batch::collect_uses() {
  use_of_.reserve(2 * members_.size());
  for (const Record* member : members_) {
    capturable_ &= (member->type->capturable_kinds & worker_.kind().bit()) != 0;
    const std::size_t known = first_use_.emplace_back(uses_.size());
    const std::size_t first = first_place_.emplace_back(places_.size());
    places_.resize(first + member->declared_count);
    for (std::size_t i = 0; i < member->use_count; ++i) {
      const Use& use = member->uses()[i];
      if (use.piece == nullptr) continue;
      // A piece that a halo reaches into comes whole.
      const Mode mode = use.mode == Mode::commute ? Mode::write : use.mode;
      const auto [entry, is_new] = use_of_.try_emplace(use.piece, uses_.size());
      if (is_new) {
        uses_.push_back({use.piece, mode, false, 0, 0});
        bytes_ += use.piece->bytes();
      }
      if (i < member->declared_count) places_[first + i] = entry->second;
      // What an earlier member overwrote is still not fetched.
      Mode& so_far = uses_[entry->second].mode;
      if (so_far != mode && (so_far != Mode::overwrite || entry->second >= known))
        so_far = Mode::write;
    }
  }
  first_use_.push_back(uses_.size());
}

/// A member takes over the blocks of its predecessors where they fit, which needs no further edge.
void Batch::lay_out_arena() {
  struct Block {
    std::size_t offset;
    std::size_t bytes;
  };
  std::vector<std::vector<Block>> left_by(predecessors_.size());
  const auto find_block = [&](std::size_t member, std::size_t bytes) {
    for (const std::uint32_t predecessor : predecessors_[member]) {
      std::vector<Block>& left = left_by[predecessor];
      const auto found = std::ranges::find(left, bytes, &Block::bytes);
      if (found == left.end()) continue;
      const Block block = *found;
      left.erase(found);
      return block;
    }
    return Block{arena_bytes_, bytes};
  };

  for (std::size_t member = 0; member < members_.size(); ++member) {
    const Record& record = *members_[member];
    for (std::size_t i = 0; i < record.declared_count && record.region_count > 0; ++i) {
      const Use& use = record.uses()[i];
      if (use.piece != nullptr) continue;
      const std::size_t bytes =
          (record.regions()[use.region - 1].bytes() / region_alignment + 1) * region_alignment;
      const std::size_t offset = left_by[member].emplace_back(find_block(member, bytes)).offset;
      places_[first_place_[member] + i] = offset;
      arena_bytes_ = std::max(arena_bytes_, offset + bytes);
    }
    // It passes on what it did not need of its first predecessor's, in case a later member does.
    if (predecessors_[member].empty()) continue;
    std::vector<Block> unused = std::exchange(left_by[predecessors_[member].front()], {});
    if (unused.size() > left_by[member].size()) unused.swap(left_by[member]);
    left_by[member].insert(left_by[member].end(), unused.begin(), unused.end());
  }
  bytes_ += arena_bytes_;
}

void Batch::lay_out_slots() {
  for (std::size_t member = 0; member < members_.size(); ++member) {
    const Record& record = *members_[member];
    for (std::size_t i = 0; i < record.declared_count && record.region_count > 0; ++i) {
      const Use& use = record.uses()[i];
      if (use.piece != nullptr) continue;
      const std::size_t slot = places_[first_place_[member] + i] = use.region - 1;
      slots_.resize(std::max(slots_.size(), slot + 1));
      slots_[slot] = std::max(slots_[slot], record.regions()[slot].bytes());
    }
  }
  for (const std::size_t bytes : slots_) bytes_ += bytes;
}

Record& Batch::record() {
  if (!record_.empty()) return *reinterpret_cast<Record*>(record_.data());
  std::vector<Region> regions;
  if (arena_bytes_ > 0) {
    arena_ = make_arena(engine_, arena_bytes_);
    uses_.push_back({arena_.target().piece, Mode::overwrite, false, 0, 0});
  }
  for (const std::size_t bytes : slots_) {
    regions.push_back(scratch_region(bytes));
    uses_.push_back(
        {nullptr, Mode::overwrite, false, 0, static_cast<std::uint32_t>(regions.size())});
  }
  const std::size_t name_offset =
      sizeof(Record) + uses_.size() * sizeof(Use) + regions.size() * sizeof(Region);
  const std::size_t closure_offset =
      name_offset + (batch_name.size() / sizeof(void*) + 1) * sizeof(void*);
  record_.resize(closure_offset + sizeof(void*));
  const auto count = static_cast<std::uint32_t>(uses_.size());
  // With no cost it leaves no time in the cost model.
  auto& record =
      *::new (record_.data()) Record{.type = &batch_type,
                                     .bytes = static_cast<std::uint32_t>(record_.size()),
                                     .closure_offset = static_cast<std::uint32_t>(closure_offset),
                                     .use_count = count,
                                     .declared_count = count,
                                     .region_count = static_cast<std::uint32_t>(regions.size()),
                                     .kinds = worker_.kind().bit(),
                                     .cost = 0,
                                     .worker = static_cast<std::int16_t>(worker_.index()),
                                     .name_size = batch_name.size(),
                                     .kept = true};
  Use* end =
      std::uninitialized_copy(uses_.begin(), uses_.end(), reinterpret_cast<Use*>(&record + 1));
  std::uninitialized_copy(regions.begin(), regions.end(), reinterpret_cast<Region*>(end));
  batch_name.copy(reinterpret_cast<char*>(record_.data() + name_offset), batch_name.size());
  ::new (record.closure()) Batch*(this);
  return record;
}

template <class Sink>
void Batch::queue_member(std::size_t index, const DeviceJob& job, Sink& sink) {
  Record& member = *members_[index];
  const Buffer* all = job.staging.buffers();
  const std::span<const Use> arguments = member.uses().first(member.declared_count);
  buffers_.clear();
  for (const Use& use : arguments) {
    const std::size_t place = places_[first_place_[index] + buffers_.size()];
    if (use.piece != nullptr) {
      buffers_.push_back(all[place]);
    } else {
      auto* block = static_cast<std::byte*>(all[first_use_.back() + (is_graph() ? 0 : place)].data);
      buffers_.push_back(
          member.regions()[use.region - 1].buffer_at(block + (is_graph() ? place : 0)));
    }
  }

  const auto move_regions = [&](bool gathering) {
    copies_.clear();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].piece != nullptr) continue;
      const Region& region = member.regions()[arguments[i].region - 1];
      if (region.store == nullptr || !(gathering ? reads : writes)(region.mode)) continue;
      const std::size_t element = region.element_bytes();
      for_each_patch(region, [&](const Patch& patch) {
        const Strided own = rows_at(buffers_[i], patch.place, element);
        const Index3 size = patch.source.size;
        if (patch.piece == nullptr)
          return sink.fill(copy_of(own, {}, size, element), region.store->outside());
        const Strided tile = rows_at(all[use_of_.at(patch.piece)], patch.source.origin, element);
        copies_.push_back(gathering ? copy_of(own, tile, size, element)
                                    : copy_of(tile, own, size, element));
      });
      // Written regions may overlap, and the copies of one call must not.
      if (!gathering && !copies_.empty()) sink.copy(std::exchange(copies_, {}));
    }
    if (!copies_.empty()) sink.copy(copies_);
  };

  if (member.region_count > 0) move_regions(true);
  const Frame frame(engine_, nullptr, worker_.index(), member);
  Call call{member.uses().data(), buffers_.data(), nullptr, worker_.kind().index,
            job.scope->iteration(member, job.sequence)};
  sink.launch([&member, &call](void* context) {
    call.context = context;
    member.type->run(member.closure(), call);
  });
  if (member.region_count > 0) move_regions(false);
}

/// Returns whether there is a graph for the job's buffers.
bool Batch::prepare_graph(DeviceJob& job) {
  const std::span buffers(job.staging.buffers(), uses_.size());
  if (graph_ && std::ranges::equal(buffers, addresses_, {}, &Buffer::data)) return true;
  graph_.reset();
  futile_ |= graphs_made_ > 1 + launches_ / (2 * launches_for_a_graph);
  if (futile_) return false;

  std::size_t member = 0;
  try {
    std::unique_ptr<DeviceGraph> graph = job.staging.device().begin_graph();
    for (; member < members_.size(); ++member) {
      graph->begin_step(predecessors_[member]);
      queue_member(member, job, *graph);
    }
    graph->seal();
    graph_ = std::move(graph);
  } catch (const DeviceError& error) {
    futile_ = true;
    if (member < members_.size() && !engine_.coherence->lost(worker_.memory())) {
      fmt::print(stderr,
                 "tessera: warning: task '{}' is marked capturable, but cannot be part of a graph, "
                 "so its replay is slower: {}\n",
                 members_[member]->name(), error.what());
    }
  } catch (...) {
    // The member meets its error again when it is launched alone.
    futile_ = true;
  }
  if (futile_) return false;
  ++graphs_made_;
  addresses_.clear();
  for (const Buffer& buffer : buffers) addresses_.push_back(buffer.data);
  return true;
}

void Batch::launch(DeviceJob& job) {
  ++launches_;
  const bool invalid_data = engine_.troubled.load(std::memory_order_relaxed) &&
                            std::ranges::any_of(uses_, [](const Use& use) {
                              return use.piece != nullptr && use.piece->failure;
                            });
  if (invalid_data || !is_graph() || !prepare_graph(job))
    return launch_in_order(job,
                           !invalid_data && !is_graph() && capturable_ && job.bursts != nullptr);
  job.staging.launch([this](void* context) { graph_->queue(context); });
}

bool Batch::attempt(std::size_t index, DeviceJob& job, const auto& run, const auto& skip) {
  const Record& member = *members_[index];
  FailurePtr failure =
      engine_.troubled.load(std::memory_order_relaxed) ? engine_.cancellation_of(member) : nullptr;
  try {
    failure ? skip() : run();
  } catch (...) {
    if (!failure) failure = failure_on_device(std::current_exception(), member, worker_);
  }
  // In a replay the batch has one sequence number, and in a log each member has its own.
  if (failure)
    engine_.fail(member, *job.scope, job.sequence + (job.record->kept ? 0 : index), failure);
  return !failure;
}

void Batch::launch_in_order(DeviceJob& job, bool in_bursts) {
  // It is invalid only if the whole batch was cancelled once.
  if (arena_) arena_.target().piece->failure = nullptr;
  std::size_t next = 0;
  const Bursts::Capture capture = [&](DeviceGraph& graph, std::size_t count) {
    for (std::size_t index = next; index < next + count; ++index) queue_member(index, job, graph);
  };
  StreamSink sink{job.staging};
  while (next < members_.size()) {
    const std::size_t queued =
        in_bursts ? job.bursts->queue(job.staging, members_.size() - next, capture) : 0;
    next += queued;
    if (queued > 0) continue;

    // The batch counts as writing what a cancelled member was to overwrite, and did not fetch that.
    const auto keep_contents = [&] {
      for (std::size_t use = first_use_[next]; use < first_use_[next + 1]; ++use) {
        if (!reads(uses_[use].mode)) job.staging.fetch(*uses_[use].piece);
      }
    };
    in_bursts &= attempt(next, job, [&] { queue_member(next, job, sink); }, keep_contents);
    ++next;
  }
}

void Batch::run_apart(DeviceJob& job) {
  futile_ = true;
  DeviceStaging& staging = job.staging;
  for (std::size_t index = 0; index < members_.size(); ++index) {
    Record& member = *members_[index];
    const auto run = [&] {
      if (!staging.stage(member.footprint(), {.lazy = true})) refuse_for_room(member.footprint());
      std::exception_ptr error;
      try {
        job.call(member);
      } catch (...) {
        error = std::current_exception();
      }
      staging.commit();
      engine_.coherence->wait_for({&*staging.end(), 1});
      if (error) std::rethrow_exception(error);
    };
    attempt(index, job, run, [] {});
    staging.clear();
  }
}

}  // namespace tessera::detail
