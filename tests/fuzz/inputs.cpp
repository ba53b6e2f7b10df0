#include "inputs.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <iterator>

#include "trace_output.hpp"
#include "trace_writer.hpp"

namespace tessera::fuzz {
namespace {

namespace format = detail::trace_format;

constexpr std::array<std::string_view, 8> names{
    "step", "gemm", "", "\"a\",\n", "%s{}<b>##", "=1+1", "\xff\xc3\x1b[2J\\", "\xe7\xb6\x9a"};

class Events {
 public:
  Events(detail::TraceWriter& writer, Random& random) : writer_(writer), random_(random) {}

  void add_stores() {
    for (std::uint64_t id = 0; id < stores; ++id) {
      const auto side = [&] { return Index{1} + below(8); };
      lane().add(detail::TracedStore{
          id, names[id], below(2) == 0 ? "grid" : "matrix", 8, {side(), side(), 1}, {2, 2, 1}});
    }
  }

  /// Goes down into children and replays.
  void add_scope(std::uint64_t scope, int tasks) {
    std::uint64_t sequence = 0;
    int mode = 0;
    for (int i = 0; i < tasks; ++i) {
      if (below(mode_run_) == 0) mode = below(4);
      std::vector<detail::TracedUse> uses(below(4));
      for (auto& use : uses)
        use = {tile_part(), tile_part(), static_cast<Mode>(mode), below(9) == 0};
      const int worker = below(3);
      detail::TracedTask task{
          .name = names[below(names.size())],
          .scope = scope,
          .sequence = sequence += 1 + below(2),
          .outcome = static_cast<Trace::Outcome>(below(8) == 0 ? below(3) : 0),
          .worker = worker,
          .stream = worker == 2 ? below(2) : 0,
          .priority = below(3) - 1,
          .hints = {static_cast<std::uint32_t>(below(4)), below(8) == 0 ? worker : -1},
          .submitted = below(2) == 0 ? 0 : time(),
          .started = time()};
      if (tasks > 1 && below(12) == 0) add_children(task, tasks / 4);
      task.ended = time();
      if (!task.is_replay) task.uses = uses;
      lane().add(task);
      if (below(8) != 0) continue;
      lane().add(detail::TracedNote{scope, sequence, names[below(names.size())]});
      lane().add(
          detail::TracedCounter{names[below(names.size())], std::bit_cast<double>(random_())});
      writer_.add(
          detail::TracedWait{static_cast<Trace::Wait::For>(below(3)), time(), time(), uses});
      const int from = below(2);
      lane().add(
          detail::TracedTransfer{tile_part(), tile_part(), from, 1 - from, 32, time(), time()});
    }
  }

 private:
  static constexpr int stores = 4;

  void add_children(detail::TracedTask& parent, int tasks) {
    parent.child_scope = ++scopes_;
    parent.is_replay = below(4) == 0;
    const std::int64_t paused = time();
    add_scope(parent.child_scope, tasks);
    if (parent.is_replay) return;
    lane().add(detail::TracedPause{parent.child_scope, paused, time(), below(2) == 0});
  }

  int below(std::uint64_t limit) { return static_cast<int>(random_() % limit); }
  std::uint64_t tile_part() { return below(spread_); }
  detail::TraceWriter::Lane& lane() { return writer_.lane(below(2)); }
  std::int64_t time() { return (now_ += below(4)) * unit_ - below(jitter_) * unit_; }

  detail::TraceWriter& writer_;
  Random& random_;
  // Each trace has a character of its own.
  int mode_run_ = 1 + below(40);
  int spread_ = 1 + below(stores + 1);
  int jitter_ = 1 + below(2) * below(50);
  std::int64_t unit_ = std::int64_t{1} << (below(4) * 14);
  std::int64_t now_ = 0;
  std::uint64_t scopes_ = 0;
};

struct Block {
  format::BlockHeader header;
  std::string contents;
};

std::vector<Block> split(const std::string& trace) {
  std::vector<Block> blocks;
  for (std::size_t at = sizeof(format::FileHeader); at < trace.size();) {
    Block& block = blocks.emplace_back();
    std::memcpy(&block.header, &trace[at], sizeof block.header);
    block.contents = trace.substr(at + sizeof block.header, block.header.bytes);
    at += sizeof block.header + block.header.bytes;
  }
  return blocks;
}

/// A number at or beside a power of two, where limits are.
std::string extreme_number(Random& random) {
  std::array<char, format::longest_number> bytes{};
  format::Encoder out{bytes.data()};
  const std::uint64_t power = std::uint64_t{2} << (random() % 64);
  out.number(power - random() % 3);
  return {bytes.data(), out.at};
}

void change_one_thing(std::vector<Block>& blocks, Random& random) {
  const std::size_t index = random() % blocks.size();
  const std::size_t other = random() % blocks.size();
  Block& block = blocks[index];
  std::string& bytes = block.contents;
  if (bytes.empty()) bytes = "\x01";
  const std::size_t at = random() % bytes.size();
  const std::uint64_t value = random();
  switch (random() % 12) {
    case 0:
      bytes[at] = static_cast<char>(value);
      break;
    case 1:
      bytes.erase(at, 1 + value % 8);
      break;
    case 2:
      bytes.insert(at, blocks[other].contents.substr(0, value % 16));
      break;
    case 3:
      (value % 2 == 0 ? block.header.records : block.header.uses) += (value >> 1U) % 5 - 2;
      break;
    case 4:
      block.header.type = blocks[other].header.type;
      break;
    case 5:
      std::swap(block, blocks[other]);
      break;
    case 6:
      block = Block(blocks[other]);
      break;
    case 7:
    case 8:  // In place of the number that may begin here.
      bytes.replace(at, std::countr_zero(static_cast<std::uint8_t>(bytes[at])) + 1,
                    extreme_number(random));
      break;
    default:  // The lowest bits hold a number's length, so this tends to keep the fields in step.
      bytes[at] = static_cast<char>(bytes[at] ^ (4U << value % 6));
  }
}

}  // namespace

std::string write_random_trace(const std::string& path, Random& random) {
  const std::array<WorkerInfo, 3> workers{
      WorkerInfo{.index = 0, .name = "cpu0"}, WorkerInfo{.index = 1, .name = "cpu1"},
      WorkerInfo{.index = 2, .name = "cuda0", .kind = cuda, .memory = 1, .streams = 2}};
  detail::TraceWriter writer(
      path,
      {.workers = {Worker(workers[0]), Worker(workers[1]), Worker(workers[2])},
       .memories = {{"host", 1UL << 34}, {"cuda0", 1UL << 33}},
       .links = {{0, 1, 2e10, 1e-5}, {1, 0, 2e10, 1e-5}}},
      "ws", 0, 2, static_cast<Trace::RunKind>(random() % 8 == 0 ? random() % 3 : 0));
  Events events(writer, random);
  events.add_stores();
  events.add_scope(0, static_cast<int>(random() % (std::uint64_t{2} << random() % 7)));
  writer.finish(0);
  add_picture(path, {4, 4, 1, std::vector<std::uint8_t>(16), {{"step"}, {"gemm", -1, 1, 0.5, 2}}});
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string mutate(const std::string& trace, Random& random) {
  std::vector<Block> blocks = split(trace);
  for (auto changes = 1 + random() % 3; changes > 0; --changes) change_one_thing(blocks, random);
  std::string mutant = trace.substr(0, sizeof(format::FileHeader));
  for (const Block& block : blocks) {
    std::string bytes = std::string(sizeof block.header, '\0') + block.contents;
    format::seal(block.header, bytes);
    mutant += bytes;
  }
  if (random() % 8 == 0) mutant.resize(random() % mutant.size());
  return mutant;
}

}  // namespace tessera::fuzz
