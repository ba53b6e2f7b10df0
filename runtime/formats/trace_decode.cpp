// Decodes the blocks of a trace other than its tasks. docs/traces.md lists their fields.
#include <algorithm>
#include <tessera/error.hpp>

#include "trace_contents.hpp"

namespace tessera::detail::trace_format {
namespace {

int memory_index(Decoder& in, const Machine& machine) {
  return in.bounded(0, std::ssize(machine.memories), "names a memory that the machine lacks");
}

void decode_machine(Decoder in, TraceContents& trace) {
  Machine& machine = trace.machine;
  trace.start = static_cast<std::uint64_t>(in.integer());
  trace.scheduler = in.text();
  const std::uint64_t memories = in.number();
  const std::uint64_t workers = in.number();
  const std::uint64_t links = in.number();
  const std::uint64_t notes = in.number();
  in.require(workers <= TraceContents::Record::worker_limit, "has over a million workers");

  for (std::uint64_t i = 0; i < memories; ++i) {
    machine.memories.push_back({.name = std::string(in.text()), .bytes = in.number()});
  }
  for (std::uint64_t i = 0; i < workers; ++i) {
    WorkerInfo& info = trace.workers.emplace_back();
    info.index = static_cast<int>(i);
    info.name = in.text();
    info.kind.name = trace.kind_names.emplace_back(in.text()).c_str();
    info.description = in.text();
    info.speed = in.real();
    info.kind.index = in.bounded(0, Kind::index_limit, "has a kind of worker out of range");
    info.memory = memory_index(in, machine);
    info.streams = in.bounded(1, TraceContents::Record::stream_limit + 1,
                              "has a worker with no stream, or over 256");
    for (int* field : {&info.processor, &info.core, &info.cache, &info.numa_node}) {
      *field = in.any_int();
    }
    machine.workers.emplace_back(info);
  }
  for (std::uint64_t i = 0; i < links; ++i) {
    machine.links.push_back({.from = memory_index(in, machine),
                             .to = memory_index(in, machine),
                             .bytes_per_second = in.real(),
                             .latency = in.real()});
  }
  for (std::uint64_t i = 0; i < notes; ++i) machine.notes.emplace_back(in.text());
}

TraceContents::StoreShape decode_shape(Decoder& in) {
  TraceContents::StoreShape shape{std::string(in.text()), in.number(), {}, {}};
  for (int axis = 0; axis < 3; ++axis) {
    shape.size[axis] = in.integer();
    shape.tile[axis] = in.integer();
    in.require(shape.size[axis] >= 0 && shape.tile[axis] >= 0, "has data of a negative size");
  }
  return shape;
}

void decode_stores(Decoder in, std::uint32_t records, TraceContents& trace) {
  std::uint64_t id = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    const std::uint32_t index = trace.store_ids.number(in.change(id));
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

void decode_pauses(Decoder in, std::uint32_t records, TraceContents& trace, Family& family) {
  std::uint64_t scope = 0;
  std::uint64_t time = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    family.scope_of_pause.push_back(family.scopes.number(in.change(scope)));
    trace.pauses.elements.push_back({.from = trace.time(in.change(time), in),
                                     .to = trace.time(in.change(time), in),
                                     .waits = in.number() != 0});
  }
}

void decode_transfers(Decoder in, std::uint32_t records, TraceContents& trace) {
  TileKey tile{};
  std::uint64_t time = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    in.change(tile.store);
    in.change(tile.number);
    Trace::Transfer transfer{.tile = trace.tiles.number(tile),
                             .from = memory_index(in, trace.machine),
                             .to = memory_index(in, trace.machine),
                             .bytes = in.number(),
                             .started = trace.time(in.change(time), in),
                             .ended = trace.time(in.change(time), in)};
    transfer.ended = std::max(transfer.ended, transfer.started);
    trace.end = std::max(trace.end, transfer.ended);
    trace.transfers.push_back(transfer);
  }
}

/// Data that no task used is left out: nobody had to wait for it.
void decode_waits(Decoder in, std::uint32_t records, TraceContents& trace) {
  using For = Trace::Wait::For;
  std::uint64_t time = 0;
  for (std::uint32_t i = 0; i < records; ++i) {
    Trace::Wait wait{
        .what = static_cast<For>(in.bounded(0, static_cast<int>(For::room) + 1, "has an odd wait")),
        .from = trace.time(in.change(time), in),
        .to = trace.time(in.change(time), in),
        .uses = {}};
    wait.to = std::max(wait.to, wait.from);
    for (std::uint64_t uses = in.number(); uses > 0; --uses) {
      const std::uint32_t tile = trace.tiles.find({in.number(), in.number()});
      const int mode = in.bounded(0, static_cast<int>(Mode::reduce), "has an unknown mode");
      if (tile != trace.tiles.absent) wait.uses.emplace_back(tile, static_cast<Mode>(mode), false);
    }
    trace.waits.push_back(std::move(wait));
  }
}

void decode_notes(Decoder in, std::uint32_t records, TraceContents& trace, Family& family) {
  std::uint64_t scope = 0;
  std::uint64_t sequence = 0;
  Array<char>& texts = trace.note_texts;
  for (std::uint32_t i = 0; i < records; ++i) {
    family.noted.push_back({family.scopes.number(in.change(scope)), in.change(sequence)});
    const std::string_view text = in.text();
    trace.notes.push_back({Trace::no_task, {texts.data() + texts.size(), text.size()}});
    texts.insert(texts.end(), text.begin(), text.end());
  }
}

void decode_counters(Decoder in, std::uint32_t records, Numbering<std::string>& names,
                     TraceContents& trace) {
  for (std::uint32_t i = 0; i < records; ++i) {
    const std::string_view name = in.text();
    const std::uint32_t index = names.number(name);
    if (index == trace.counters.size()) {
      trace.counters.push_back({trace.counter_names.emplace_back(name), 0});
    }
    trace.counters[index].value = in.real();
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
  if (blocks.empty()) throw Error("it was cut short before its first whole block");
  if (blocks[0].header.type != BlockType::machine) damaged("it does not begin with a machine");
  std::vector<char> buffer;
  decode_machine(file.open(blocks[0], buffer), trace);

  Family family;
  family.scopes.number(std::uint64_t{0});
  trace.store_names.number(std::string_view());
  decode_tasks(file, trace, family);
  trace.store_ids.reserve(total(blocks, BlockType::stores));
  trace.stores.reserve(total(blocks, BlockType::stores));
  family.scope_of_pause.reserve(total(blocks, BlockType::pauses));
  trace.pauses.elements.reserve(total(blocks, BlockType::pauses));
  trace.notes.reserve(total(blocks, BlockType::notes));
  family.noted.reserve(total(blocks, BlockType::notes));
  trace.note_texts.reserve(total(blocks, BlockType::notes, &BlockHeader::bytes));
  Numbering<std::string> counter_names;
  const InputBlock* picture = nullptr;
  for (const InputBlock& block : blocks.subspan(1)) {
    if (trace.complete) Decoder::fail(block.offset, "follows the end of the trace");
    const std::uint32_t records = block.header.records;
    switch (block.header.type) {
      case BlockType::machine:
        Decoder::fail(block.offset, "describes a second machine");
      case BlockType::stores:
        decode_stores(file.open(block, buffer), records, trace);
        break;
      case BlockType::pauses:
        decode_pauses(file.open(block, buffer), records, trace, family);
        break;
      case BlockType::transfers:
        decode_transfers(file.open(block, buffer), records, trace);
        break;
      case BlockType::waits:
        decode_waits(file.open(block, buffer), records, trace);
        break;
      case BlockType::notes:
        decode_notes(file.open(block, buffer), records, trace, family);
        break;
      case BlockType::counters:
        decode_counters(file.open(block, buffer), records, counter_names, trace);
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
        trace.end = std::max(trace.end, trace.time(static_cast<std::uint64_t>(in.integer()), in));
        trace.complete = true;
        break;
      }
      default:  // Tasks, or a type that a later Tessera added.
        break;
    }
  }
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
