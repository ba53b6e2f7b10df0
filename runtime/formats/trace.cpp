// The public face of the trace reader.
#include <algorithm>
#include <tessera/error.hpp>
#include <tessera/trace.hpp>

#include "tile_position.hpp"
#include "trace_contents.hpp"
#include "trace_marks.hpp"

namespace tessera {
namespace {

using detail::TraceContents;

std::shared_ptr<const TraceContents> load(const std::string& path) {
  namespace format = detail::trace_format;
  try {
    auto trace = std::make_shared<TraceContents>();
    format::Family family = format::decode_trace(format::InputFile(path), *trace);
    const auto is_mark = [](std::uint64_t sequence) { return sequence >= format::first_mark; };
    if (!family.sequence_of.empty() && std::ranges::all_of(family.sequence_of, is_mark))
      trace->scheduler = "none";
    format::order_tasks(std::move(family), *trace);
    format::derive_edges(*trace);
    return trace;
  } catch (const Error& error) {
    throw Error("cannot read the trace '" + path + "': " + error.what());
  }
}

}  // namespace

Trace::Trace(const std::string& path) : contents_(load(path)) {}

const Machine& Trace::machine() const { return contents_->machine; }
int Trace::ranks() const { return static_cast<int>(contents_->ranks.size()); }
int Trace::rank(Node task) const {
  return contents_->machine.workers[contents_->task(task).worker].info().rank;
}
const std::string& Trace::scheduler() const { return contents_->scheduler; }
Trace::RunKind Trace::run_kind() const { return contents_->run_kind; }
std::span<const Trace::Wait> Trace::waits() const { return contents_->waits; }
std::span<const Trace::Counter> Trace::counters() const { return contents_->counters; }
bool Trace::complete() const { return contents_->complete; }
Trace::Time Trace::end() const { return contents_->end; }

Trace::Node Trace::task_count() const { return contents_->predecessors.size(); }

Trace::Task Trace::task(Node task) const {
  contents_->prefetch_after(task);
  const TraceContents::Record& record = contents_->task(task);
  const TraceContents::Times times = contents_->times(record);
  const auto& description = contents_->descriptions[record.description];
  return {.name = description.name,
          .worker = static_cast<int>(record.worker),
          .stream = static_cast<int>(record.stream),
          .priority = description.priority,
          .outcome = static_cast<Outcome>(record.outcome),
          .submitted = times.submitted,
          .ready = times.ready,
          .started = times.started,
          .ended = times.ended};
}

Trace::Hints Trace::hints(Node task) const {
  return contents_->descriptions[contents_->task(task).description].hints;
}

std::span<const Trace::Use> Trace::uses(Node task) const {
  return contents_->uses_of_record(contents_->record_of[task]);
}

std::optional<Trace::Tile> Trace::main_tile(Node task) const {
  std::optional<Tile> first_read;
  for (const Use use : uses(task)) {
    const Tile used = tile(use.tile());
    const Index3 count = used.position.count;
    if (use.strip() || std::max({count.x, count.y, count.z}) <= 1) continue;
    if (use.mode() != Mode::read) return used;
    if (!first_read) first_read = used;
  }
  return first_read;
}

std::span<const Trace::Note> Trace::notes() const { return contents_->notes; }

std::span<const Trace::Note> Trace::notes(Node task) const {
  const auto [first, end] = std::ranges::equal_range(contents_->notes, task, {}, &Note::task);
  return {first, end};
}

Trace::Node Trace::node_count() const { return task_count() + contents_->joins.size(); }

std::span<const Trace::Node> Trace::predecessors(Node node) const {
  return is_join(node) ? contents_->joins[node - task_count()] : contents_->predecessors[node];
}

std::span<const Trace::Scope> Trace::scopes() const { return contents_->scopes; }

Trace::Node Trace::parent(Node task) const {
  return std::ranges::upper_bound(contents_->scopes, task, {}, &Scope::end)->parent;
}

Trace::Scope Trace::children(Node task) const {
  if (contents_->task(task).has_scope == 0) return {task, 0, 0};
  return contents_->scopes[contents_->scope_under[task]];
}

std::span<const Trace::Pause> Trace::pauses(Node task) const {
  if (contents_->task(task).has_scope == 0) return {};
  return contents_->pauses[contents_->scope_under[task]];
}

Trace::Time Trace::own_time(Node task) const {
  const TraceContents::Times times = contents_->times(contents_->task(task));
  Time time = times.ended - times.started;
  for (const Pause& pause : pauses(task)) time -= pause.to - pause.from;
  return time;
}

std::span<const Trace::Transfer> Trace::transfers() const { return contents_->transfers; }

std::span<const Trace::Message> Trace::messages() const { return contents_->messages; }

std::span<const std::uint32_t> Trace::messages_for(Node task) const {
  if (contents_->messages.empty()) return {};
  return contents_->messages_for[task];
}

std::uint32_t Trace::name_count() const { return contents_->names.size(); }
std::string_view Trace::name(std::uint32_t name) const { return contents_->names[name]; }
std::uint32_t Trace::tile_count() const { return contents_->tiles.size(); }

Trace::Tile Trace::tile(std::uint32_t tile) const {
  const auto [id, number] = contents_->tiles[tile];
  const std::uint32_t index = contents_->store_ids.find(id);
  if (index >= contents_->stores.size()) return {{.id = id}, number, {}};
  const TraceContents::StoreRecord record = contents_->stores[index];
  const TraceContents::StoreShape& shape = contents_->store_shapes[record.shape];
  const Store store{.id = id,
                    .name = contents_->store_names[record.name],
                    .what = shape.what,
                    .element_bytes = shape.element_bytes,
                    .size = shape.size,
                    .tile = shape.tile};
  return {store, number, detail::tile_position(store.size, store.tile, number)};
}

const EnergyLog& Trace::energy() const { return contents_->energy; }

const Trace::Picture* Trace::picture() const {
  const std::optional<Picture>& picture = contents_->picture;
  return picture ? &*picture : nullptr;
}

std::optional<Trace::Area> Trace::area(std::uint32_t tile) const {
  const Picture* const whole = picture();
  const std::uint32_t store = contents_->store_ids.find(contents_->tiles[tile].store);
  if (whole == nullptr || store >= contents_->stores.size()) return std::nullopt;
  const std::uint32_t index = contents_->placement_of[contents_->stores[store].name];
  if (index >= whole->placements.size()) return std::nullopt;

  const Picture::Placement& place = whole->placements[index];
  const Tile shown = this->tile(tile);
  const auto edges = [&](int axis, double origin, double element, double limit) {
    const auto size = static_cast<double>(shown.store.size[axis]);
    const auto side =
        shown.store.tile[axis] > 0 ? static_cast<double>(shown.store.tile[axis]) : size;
    const double first = static_cast<double>(shown.position.index[axis]) * side;
    return std::pair(std::max(origin + first * element, 0.0),
                     std::min(origin + std::min(first + side, size) * element, limit));
  };
  const int across = shown.store.what == "matrix" ? 1 : 0;
  const auto [left, right] = edges(across, place.left, place.element_width, whole->width);
  const auto [top, bottom] = edges(1 - across, place.top, place.element_height, whole->height);
  if (left >= right || top >= bottom) return std::nullopt;
  return Area{left, top, right, bottom};
}

}  // namespace tessera
