// Decodes the blocks of a trace other than its machines, tasks and messages.
// docs/traces.md lists their fields.
#include <algorithm>
#include <map>
#include <tessera/error.hpp>

#include "trace_contents.hpp"
#include "trace_energy.hpp"

namespace tessera::detail::trace_format {
namespace {

TraceContents::StoreShape decode_shape(Decoder& in) {
  TraceContents::StoreShape shape{std::string(in.text()), in.number(), {}, {}};
  for (int axis = 0; axis < 3; ++axis) {
    shape.size[axis] = in.integer();
    shape.tile[axis] = in.integer();
    in.require(shape.size[axis] >= 0 && shape.tile[axis] >= 0, "has data of a negative size");
  }
  return shape;
}

void decode_stores(Decoder in, std::uint32_t records, const RankPart& rank, TraceContents& trace) {
  std::uint64_t id = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    const std::uint32_t index = trace.store_ids.number(rank.store(in.change(id)));
    const std::string_view name = in.text();
    if (in.number() != 0) {
      trace.store_shapes.push_back(decode_shape(in));
    } else {
      in.require(i != 0, "begins with data that has no shape");
    }
    if (index == trace.stores.size()) trace.stores.push_back({});
    trace.stores[index].shape = static_cast<std::uint32_t>(trace.store_shapes.size() - 1);
    if (!name.empty()) trace.stores[index].name = trace.store_names.number(name);
  }
}

void decode_pauses(Decoder in, std::uint32_t records, const RankPart& rank, TraceContents& trace,
                   Family& family) {
  std::uint64_t scope = 0;
  std::uint64_t time = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    family.scope_of_pause.push_back(family.scopes.number(rank.scope(in.change(scope))));
    trace.pauses.elements.push_back({.from = rank.time(in.change(time), in),
                                     .to = rank.time(in.change(time), in),
                                     .waits = in.number() != 0});
  }
}

void decode_transfers(Decoder in, std::uint32_t records, const RankPart& rank,
                      TraceContents& trace) {
  TileKey tile{};
  std::uint64_t time = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    in.change(tile.store);
    in.change(tile.number);
    Trace::Transfer transfer{
        .tile = trace.tiles.number(TileKey{rank.store(tile.store), tile.number}),
        .from = rank.memory(in),
        .to = rank.memory(in),
        .bytes = in.number(),
        .started = rank.time(in.change(time), in),
        .ended = rank.time(in.change(time), in)};
    transfer.ended = std::max(transfer.ended, transfer.started);
    trace.end = std::max(trace.end, transfer.ended);
    trace.transfers.push_back(transfer);
  }
}

/// Data that no task used is left out: nobody had to wait for it.
void decode_waits(Decoder in, std::uint32_t records, const RankPart& rank, TraceContents& trace) {
  using For = Trace::Wait::For;
  std::uint64_t time = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    Trace::Wait wait{
        .what = static_cast<For>(in.bounded(0, static_cast<int>(For::room) + 1, "has an odd wait")),
        .from = rank.time(in.change(time), in),
        .to = rank.time(in.change(time), in),
        .uses = {},
        .rank = static_cast<int>(rank.index)};
    wait.to = std::max(wait.to, wait.from);
    for (std::uint64_t uses = in.number(); uses > 0; --uses) {
      const std::uint32_t tile = trace.tiles.find({rank.store(in.number()), in.number()});
      const int mode = in.bounded(0, static_cast<int>(Mode::reduce), "has an unknown mode");
      if (tile != trace.tiles.absent) wait.uses.emplace_back(tile, static_cast<Mode>(mode), false);
    }
    trace.waits.push_back(std::move(wait));
  }
}

void decode_notes(Decoder in, std::uint32_t records, const RankPart& rank, TraceContents& trace,
                  Family& family) {
  std::uint64_t scope = 0;
  std::uint64_t sequence = 0;
  Array<char>& texts = trace.note_texts;
  for (std::uint32_t i = 0; i < records; ++i) {
    in.change(scope);
    family.noted.push_back(
        {family.scopes.number(rank.scope(scope)), rank.sequence(scope, in.change(sequence))});
    const std::string_view text = in.text();
    trace.notes.push_back({Trace::no_task, {texts.data() + texts.size(), text.size()}});
    texts.insert(texts.end(), text.begin(), text.end());
  }
}

/// Of each rank's counters with one name, the last counts. Those of the ranks are added up.
class Counters {
 public:
  void decode(Decoder in, std::uint32_t records, const RankPart& rank, TraceContents& trace) {
    for (std::uint32_t i = 0; i < records; ++i) {
      const std::string_view name = in.text();
      const std::uint32_t index = names_.number(name);
      if (index == trace.counters.size()) {
        trace.counters.push_back({trace.counter_names.emplace_back(name), 0});
      }
      values_[{index, rank.index}] = in.real();
    }
  }

  void add_up(TraceContents& trace) const {
    std::vector<int> ranks(trace.counters.size());
    for (const auto& [key, value] : values_) {
      auto& [name, sum] = trace.counters[key.first];
      const int count = ++ranks[key.first];
      const bool is_mean = name == "prediction_error";
      sum = count == 1 ? value : sum + (is_mean ? (value - sum) / count : value);
    }
  }

 private:
  Numbering<std::string> names_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, double> values_;
};

void add_messages(const std::vector<WholeMessage>& messages, TraceContents& trace, Family& family) {
  for (const WholeMessage& whole : messages) {
    trace.messages.emplace_back(whole.message).tile = trace.tiles.number(whole.received_tile);
    family.placed.push_back(
        {whole.send_sequence, whole.receive_sequence, trace.tiles.number(whole.sent_tile)});
    trace.end = std::max(trace.end, whole.message.delivered);
  }
}

/// The sum of a field over the headers of one type.
std::size_t total(std::span<const InputBlock> blocks, BlockType type,
                  std::uint32_t BlockHeader::* field = &BlockHeader::records) {
  std::size_t sum = 0;
  for (const InputBlock& block : blocks) sum += block.header.type == type ? block.header.*field : 0;
  return sum;
}

}  // namespace

Family decode_trace(const InputFile& file, TraceContents& trace) {
  const std::span blocks(file.blocks());
  decode_ranks(file, trace);
  const std::vector<WholeMessage> messages = decode_messages(file, trace.ranks);

  Family family;
  family.scopes.number(std::uint64_t{0});
  trace.store_names.number(std::string_view());
  decode_tasks(file, trace, family);
  add_messages(messages, trace, family);
  trace.store_ids.reserve(total(blocks, BlockType::stores));
  trace.stores.reserve(total(blocks, BlockType::stores));
  family.scope_of_pause.reserve(total(blocks, BlockType::pauses));
  trace.pauses.elements.reserve(total(blocks, BlockType::pauses));
  trace.notes.reserve(total(blocks, BlockType::notes));
  family.noted.reserve(total(blocks, BlockType::notes));
  trace.note_texts.reserve(total(blocks, BlockType::notes, &BlockHeader::bytes));
  Counters counters;
  EnergyDecoder energy;
  std::vector<char> buffer;
  const InputBlock* picture = nullptr;
  for (const InputBlock& block : blocks.subspan(1)) {
    if (trace.ranks[0].ended) Decoder::fail(block.offset, "follows the end of the trace");
    RankPart& rank = trace.ranks[block.header.rank];
    const std::uint32_t records = block.header.records;
    switch (block.header.type) {
      case BlockType::stores:
        decode_stores(file.open(block, buffer), records, rank, trace);
        break;
      case BlockType::pauses:
        decode_pauses(file.open(block, buffer), records, rank, trace, family);
        break;
      case BlockType::transfers:
        decode_transfers(file.open(block, buffer), records, rank, trace);
        break;
      case BlockType::waits:
        decode_waits(file.open(block, buffer), records, rank, trace);
        break;
      case BlockType::notes:
        decode_notes(file.open(block, buffer), records, rank, trace, family);
        break;
      case BlockType::counters:
        counters.decode(file.open(block, buffer), records, rank, trace);
        break;
      case BlockType::energy:
        energy.decode(file.open(block, buffer), records, rank, trace.energy);
        break;
      case BlockType::run_kind:
        trace.run_kind =
            static_cast<Trace::RunKind>(file.open(block, buffer)
                                            .bounded(0, static_cast<int>(Trace::RunKind::dry) + 1,
                                                     "names an unknown kind of run"));
        break;
      case BlockType::picture:
        picture = &block;
        break;
      case BlockType::end: {
        Decoder in = file.open(block, buffer);
        trace.end = std::max(trace.end, rank.time(static_cast<std::uint64_t>(in.integer()), in));
        rank.ended = true;
        break;
      }
      default:  // Decoded already, or a type that a later Tessera added.
        break;
    }
  }
  counters.add_up(trace);
  EnergyDecoder::finish(trace.energy);
  trace.complete = std::ranges::all_of(trace.ranks, &RankPart::ended);
  if (picture != nullptr) {
    decode_picture(file.open(*picture, buffer), picture->header.records, trace);
  }
  if (trace.tiles.size() > Trace::Use::tile_limit) throw Error("it has over 268 million tiles");
  std::ranges::sort(trace.transfers, {}, &Trace::Transfer::started);
  trace.tiles.stop_numbering();
  trace.descriptions.stop_numbering();
  std::ranges::stable_sort(trace.waits, {}, &Trace::Wait::from);
  return family;
}

}  // namespace tessera::detail::trace_format
