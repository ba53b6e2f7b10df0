#include "coherence.hpp"

#include <algorithm>
#include <tessera/system.hpp>

#include "backoff.hpp"
#include "device_memory.hpp"

namespace tessera::detail {
namespace {

// Pinning and unpinning take some 100 µs however little it is.
constexpr std::size_t least_pinned_bytes = std::size_t{1} << 20U;
// A driver stages memory that is not pinned, which is a little slower and takes cores. Pinning pays
// for a store that has been copied about this many times. A short copy counts as one of the next.
constexpr std::size_t copies_before_pinning = 8;
constexpr std::size_t least_staged_bytes = std::size_t{1} << 20U;
// A place in the forecast costs about a microsecond, which a copy of this size would not notice. A
// small device runs out of memory on smaller pieces, so for it the bound is a share of its memory.
constexpr std::size_t least_foreseen_bytes = std::size_t{256} << 10U;
constexpr std::size_t most_foreseen_pieces = 1024;
// Shorter copies say more about latency than about bandwidth.
constexpr std::size_t least_timed_bytes = std::size_t{256} << 10U;
// The driver's estimate of a link counts as this many seconds of measurements.
constexpr double estimate_weight = 1e-3;

void add_marks(const Replica& replica, std::vector<Mark>& marks) {
  marks.push_back(replica.ready);
  marks.insert(marks.end(), replica.readers.begin(), replica.readers.end());
}

}  // namespace

Coherence::Coherence(std::vector<std::unique_ptr<Device>> devices, std::span<const Link> links,
                     TraceWriter::Lane* trace)
    : forecast_(std::make_unique<Forecast>(*this)),
      trace_(trace),
      least_foreseen_bytes_(least_foreseen_bytes) {
  for (auto& device : devices) {
    const int index = static_cast<int>(devices_.size());
    const std::size_t bytes = devices_.emplace_back(index, std::move(device)).info().memory_bytes;
    device_memories_.push_back(std::make_unique<DeviceMemory>(*this, index));
    least_foreseen_bytes_ = std::min(least_foreseen_bytes_, bytes / most_foreseen_pieces);
  }
  links_.resize(static_cast<std::size_t>(memories()) * memories());
  for (const Link& given : links) {
    link(given.from, given.to) = {given.bytes_per_second * estimate_weight, estimate_weight,
                                  given.latency};
  }
}

Coherence::~Coherence() {
  while (!stores_.empty()) forget(*stores_.begin()->first);
}

Replicas& Coherence::replicas_of(Piece& piece) {
  if (piece.replicas == nullptr) {
    piece.replicas = &replicas_[&piece];
    *piece.replicas = {&piece, std::vector<Replica>(devices_.size() + 1)};
    piece.replicas->in[host].valid = true;
    stores_.try_emplace(piece.store);
    piece.store->coherence.store(this, std::memory_order_release);
  }
  return *piece.replicas;
}

bool Coherence::valid_in(const Piece& piece, int memory) {
  return piece.replicas != nullptr ? piece.replicas->in[memory].valid : memory == host;
}

Buffer Coherence::buffer_in(const Piece& piece, int memory) {
  if (memory == host) return piece.host;
  const Box& box = piece.host.box;
  return {piece.replicas->in[memory].data, box, box.size.x, box.size.x * box.size.y, {}};
}

int Coherence::source_of(const Piece& piece) const {
  int source = host;
  if (valid_in(piece, host)) return source;
  // An eviction does not wait for the graph, and a task may be writing a pinned replica.
  const auto merit = [&](int memory) {
    return std::pair(!devices_[memory - 1].lost(), piece.replicas->in[memory].pins == 0);
  };
  for (int memory = 1; memory < memories(); ++memory) {
    if (valid_in(piece, memory) && (source == host || merit(memory) >= merit(source)))
      source = memory;
  }
  return source;
}

int Coherence::source_for(const Piece& piece, int memory) {
  int source = host;
  for (int other = 1; other < memories(); ++other) {
    if (!valid_in(piece, other) || link(other, memory).bytes == 0 || devices_[other - 1].lost())
      continue;
    if (!valid_in(piece, source) || link(other, memory).time_for(piece.bytes()) <
                                        link(source, memory).time_for(piece.bytes())) {
      source = other;
    }
  }
  return source;
}

bool Coherence::can_fetch_at_once(const Piece& piece, int memory) {
  if (source_for(piece, memory) != host) return true;
  const Replica& own = piece.replicas->in[host];
  return own.valid &&
         (own.ready.device == memory - 1 || link(own.ready.device + 1, memory).bytes > 0 ||
          devices_[own.ready.device].reached(own.ready));
}

// Host memory.

void Coherence::pin(std::byte* host_memory, std::size_t bytes) {
  const Lock lock(mutex_);
  for (const Streams& streams : devices_) streams.device().pin(host_memory, bytes);
}

double Coherence::seconds_copying() {
  const Lock lock(mutex_);
  return static_cast<double>(copying_) * 1e-9;
}

void Coherence::unpin(std::byte* host_memory) noexcept {
  Lock lock(mutex_);
  // The program may unpin what it is still lending.
  for (Streams& streams : devices_) {
    settle(streams.last(streams.upload()));
    settle(streams.last(streams.download()));
  }
  for (const Streams& streams : devices_) streams.device().unpin(host_memory);
}

void Coherence::note_host_copy(Store& store, int device, std::size_t bytes) {
  const std::size_t whole = store.host_bytes();
  if (whole < least_pinned_bytes) return;
  HostSide& side = stores_[&store];
  side.staged_bytes += std::max(bytes, least_staged_bytes);
  const std::uint64_t bit = std::uint64_t{1} << static_cast<unsigned>(device);
  if (side.staged_bytes / copies_before_pinning <= whole || (side.pinned_by & bit) != 0) return;
  // Pinning gives every page its memory, which a sparse grid could not afford.
  static const std::size_t most_pinned_bytes = memory_limit() / 2;
  if (whole > most_pinned_bytes || !store.dense()) return;
  side.pinned_by |= bit;
  devices_[device].device().pin(store.host_data(), whole);
}

void Coherence::forget(Store& store) noexcept {
  const Lock lock(mutex_);
  for (Piece* piece : store.pieces()) {
    if (piece->replicas == nullptr) continue;
    settle(piece->replicas->in[host]);
    for (const auto& memory : device_memories_) memory->release(*piece);
    piece->replicas = nullptr;
    piece->residence.store(Residence::host, std::memory_order_relaxed);
    replicas_.erase(piece);
    lent_.erase(piece);
  }
  for (std::size_t device = 0; device < devices_.size(); ++device) {
    if (((stores_[&store].pinned_by >> device) & 1U) != 0)
      devices_[device].device().unpin(store.host_data());
  }
  stores_.erase(&store);
  store.coherence.store(nullptr, std::memory_order_release);
}

// Marks.

bool Coherence::settle(Mark mark, Lock* lock) {
  Streams& streams = devices_[mark.device];
  for (Backoff backoff; !streams.reached(mark);) {
    streams.poll();
    if (streams.reached(mark)) break;
    if (streams.lost()) return false;
    if (lock != nullptr) lock->unlock();
    backoff.pause();
    if (lock != nullptr) lock->lock();
  }
  return true;
}

void Coherence::settle(const Replica& replica) {
  settle(replica.ready);
  for (const Mark mark : replica.readers) settle(mark);
}

void Coherence::await(std::span<const Mark> needed, std::span<const Mark> others, Lock& lock) {
  const Streams* failed = nullptr;
  for (const Mark mark : others) settle(mark, &lock);
  for (const Mark mark : needed) {
    if (!settle(mark, &lock)) failed = &devices_[mark.device];
  }
  if (failed != nullptr) failed->require_alive();
}

void Coherence::wait_for(std::span<const Mark> marks) {
  Lock lock(mutex_);
  await(marks, {}, lock);
}

void Coherence::follow(int device, int stream, Mark mark) {
  if (mark.device == device) {
    devices_[device].follow(stream, mark);
    return;
  }
  Streams& other = devices_[mark.device];
  if (other.reached(mark)) return;
  if (link(mark.device + 1, device + 1).bytes > 0) {
    other.require_alive();
    devices_[device].device().wait(stream, other.event_of(mark));
  } else if (!settle(mark)) {
    other.require_alive();
  }
}

void Coherence::follow_all(int device, int stream, const Replica& replica) {
  follow(device, stream, replica.ready);
  for (const Mark mark : replica.readers) follow(device, stream, mark);
}

void Coherence::add_reader(Replica& replica, Mark mark) {
  std::erase_if(replica.readers,
                [&](Mark old) { return old.device == mark.device && old.stream == mark.stream; });
  replica.readers.push_back(mark);
}

void Coherence::make_sole(Replicas& replicas, int memory) {
  for (Replica& replica : replicas.in) replica.valid = &replica == &replicas.in[memory];
}

// Copies.

Mark Coherence::transfer(Piece& piece, const Box& box, int from, int to, Strided destination) {
  const int device = (to == host ? from : to) - 1;
  Streams& streams = devices_[device];
  streams.require_alive();
  const int stream = to == host ? streams.download() : streams.upload();
  Replica& source = replicas_of(piece).in[from];
  // A later writer on the host has to know of this copy (C2).
  piece.residence.store(Residence::replicated, std::memory_order_release);
  const std::size_t element = piece.store->layout().element_bytes;
  const std::size_t bytes = static_cast<std::size_t>(box.size.volume()) * element;
  if (bytes == 0) return {};
  Direction direction = Direction::between_devices;
  if (from == host || to == host) {
    direction = to == host ? Direction::to_host : Direction::to_device;
    note_host_copy(*piece.store, device, bytes);
  }

  follow(device, stream, source.ready);
  Streams::OnTimed on_timed;
  if (trace_ != nullptr || bytes >= least_timed_bytes) {
    streams.start_timer(stream);
    on_timed = [this, &link = link(from, to),
                event = TracedTransfer{piece.store->provenance().id, piece.number, from, to, bytes,
                                       0, 0}](std::int64_t started, std::int64_t ended) mutable {
      event.started = started;
      event.ended = ended;
      if (trace_ != nullptr) trace_->add(event);
      if (event.bytes < least_timed_bytes) return;
      link.bytes += static_cast<double>(event.bytes);
      link.seconds += static_cast<double>(ended - started) * 1e-9;
      copying_ += std::max<std::int64_t>(ended - std::max(started, copied_until_), 0);
      copied_until_ = std::max(copied_until_, ended);
    };
  }
  const Copy copy =
      copy_of(destination, rows_at(buffer_in(piece, from), box.origin, element), box.size, element);
  streams.device().copy(stream, direction, {&copy, 1});
  const Mark mark = streams.mark(stream, std::move(on_timed));
  add_reader(source, mark);
  return mark;
}

void Coherence::fetch(Piece& piece, int memory) {
  if (valid_in(piece, memory)) return;
  const int from = memory == host ? source_of(piece) : source_for(piece, memory);
  if (from == host) fetch(piece, host);
  const int device = (memory == host ? from : memory) - 1;
  Streams& streams = devices_[device];
  streams.require_alive();
  Replica& replica = piece.replicas->in[memory];
  follow_all(device, memory == host ? streams.download() : streams.upload(), replica);

  const Box& box = piece.host.box;
  const std::size_t element = piece.store->layout().element_bytes;
  const Strided to = rows_at(buffer_in(piece, memory), box.origin, element);
  if (piece.residence.load(std::memory_order_relaxed) == Residence::untouched &&
      piece.bytes() != 0) {
    const std::byte zero{};
    streams.device().fill(streams.upload(), {to, {}, piece.bytes()}, {&zero, 1});
    replica.ready = streams.mark(streams.upload());
    piece.residence.store(Residence::replicated, std::memory_order_release);
  } else {
    replica.ready = transfer(piece, box, from, memory, to);
  }
  replica.valid = true;
  if (memory != host && piece.store->attached()) lent_.insert(&piece);
}

// The host's side.

void Coherence::claim_for_host(Piece& piece, Mode mode, std::vector<Mark>& needed,
                               std::vector<Mark>& others) {
  Replicas& replicas = *piece.replicas;
  if (replicas.write_back == WriteBack::done) replicas.write_back = WriteBack::none;
  if (reads(mode)) {
    fetch(piece, host);
    needed.push_back(replicas.in[host].ready);
  }
  if (writes(mode)) {
    for (const Replica& replica : replicas.in) add_marks(replica, others);
    make_sole(replicas, host);
    if (!reads(mode)) replicas.in[host].ready = {};
  }
}

bool Coherence::bring_to_host(std::span<const Use> uses) {
  const auto replicated = [](const Use& use) {
    return use.piece != nullptr &&
           use.piece->residence.load(std::memory_order_acquire) == Residence::replicated;
  };
  if (claim_if_on_host_alone(uses)) return false;

  Lock lock(mutex_);
  std::vector<Mark> needed;
  std::vector<Mark> others;
  bool strips_elsewhere = false;
  // Reads come first, in case the task also overwrites one of the pieces.
  for (const bool reading : {true, false}) {
    for (const Use& use : uses) {
      if (!replicated(use) || reads(use.mode) != reading) continue;
      if (use.strip && !valid_in(*use.piece, host)) {
        strips_elsewhere = true;
      } else {
        claim_for_host(*use.piece, use.mode, needed, others);
      }
    }
  }
  await(needed, others, lock);
  return strips_elsewhere;
}

bool Coherence::fetch_patch(const Patch& patch, Strided to, std::vector<Mark>& marks) {
  Piece& piece = *patch.piece;
  Lock lock(mutex_);
  if (!valid_in(piece, host)) {
    marks.push_back(transfer(piece, patch.source, source_of(piece), host, to));
    return true;
  }
  if (piece.replicas != nullptr) {
    const Mark ready = piece.replicas->in[host].ready;
    await({&ready, 1}, {}, lock);
  }
  return false;
}

bool Coherence::returned(const Piece& piece) const {
  const std::vector<Replica>& in = piece.replicas->in;
  for (std::size_t device = 0; device < devices_.size(); ++device) {
    if (in[device + 1].valid && !devices_[device].lost()) return false;
  }
  const auto over = [&](Mark mark) {
    return devices_[mark.device].reached(mark) || devices_[mark.device].lost();
  };
  return over(in[host].ready) && std::ranges::all_of(in[host].readers, over);
}

void Coherence::return_pieces(Lock& lock, std::span<Piece* const> pieces) {
  std::vector<Mark> needed;
  std::vector<Mark> others;
  std::exception_ptr error;
  for (Piece* piece : pieces) {
    // A pinned piece is being given to a task that another thread has submitted since.
    if (piece->replicas == nullptr || piece->replicas->pinned()) continue;
    try {
      claim_for_host(*piece, Mode::write, needed, others);
    } catch (const DeviceError&) {
      error = std::current_exception();
    }
  }
  await(needed, others, lock);
  // Only now, since another thread's wait has to cover the copies that this one started.
  for (Piece* piece : pieces) {
    if (lent_.contains(piece) && returned(*piece)) lent_.erase(piece);
  }
  if (error) std::rethrow_exception(error);
}

void Coherence::return_loans() {
  Lock lock(mutex_);
  std::vector<Piece*> pieces;
  for (Piece* piece : lent_) {
    if (piece->store->provenance().creator == 0) pieces.push_back(piece);
  }
  return_pieces(lock, pieces);
}

void Coherence::return_loan(Store& store) {
  Lock lock(mutex_);
  std::vector<Piece*> pieces = store.pieces();
  std::erase_if(pieces, [&](Piece* piece) { return !lent_.contains(piece); });
  return_pieces(lock, pieces);
}

bool Coherence::lost(int memory) {
  const Lock lock(mutex_);
  devices_[memory - 1].probe();
  return devices_[memory - 1].lost() != nullptr;
}

void Coherence::give_up_lost(Piece& piece) {
  const Lock lock(mutex_);
  if (piece.replicas == nullptr) return;
  Replica& own = piece.replicas->in[host];
  const Streams& holder = devices_[own.valid ? own.ready.device : source_of(piece) - 1];
  if (!holder.lost()) return;
  make_sole(*piece.replicas, host);
  own.ready = {};
}

}  // namespace tessera::detail
