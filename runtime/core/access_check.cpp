// What a task reads is hashed before and after it. What it overwrites is first filled with a
// marker, which is a NaN in both float and double. If the output shows traces of the marker, or if
// the task holds nothing through which a second run could do harm, it runs again on other contents:
// a task that sets every element gives the same output both times.
#include "access_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <tessera/error.hpp>

namespace tessera::detail {
namespace {

constexpr std::uint32_t marker = 0x7FFDA5A5;
constexpr std::uint32_t other_contents = 0x01020304;

struct Argument {
  const Store* store;
  const Piece* piece;  ///< Null for a region.
  Buffer buffer;
  Mode mode;
  int position;

  /// Calls `visit` with each row of its bytes, the halo's too.
  void for_each_row(auto visit) const {
    const std::size_t element = store->layout().element_bytes;
    const Box& box = buffer.box;
    const Index3 halo = buffer.halo;
    for (Index z = box.origin.z - halo.z; z < box.end(2) + halo.z; ++z) {
      for (Index y = box.origin.y - halo.y; y < box.end(1) + halo.y; ++y) {
        visit(std::span(rows_at(buffer, {box.origin.x - halo.x, y, z}, element).data,
                        static_cast<std::size_t>(box.size.x + 2 * halo.x) * element));
      }
    }
  }

  [[nodiscard]] std::size_t hash() const {
    std::size_t result = 0;
    const auto add = [&](std::span<const std::byte> bytes) {
      result = result * 31 + std::hash<std::string_view>{}(
                                 {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    };
    const Layout& layout = store->layout();
    if (layout.plain) {
      for_each_row(add);
    } else if (layout.contents != nullptr && buffer.box.size.volume() == 1) {
      add(layout.contents(buffer.data));
    }
    return result;
  }

  [[nodiscard]] std::vector<std::byte> save() const {
    std::vector<std::byte> saved;
    for_each_row(
        [&](std::span<std::byte> row) { saved.insert(saved.end(), row.begin(), row.end()); });
    return saved;
  }
  void restore(const std::vector<std::byte>& saved) const {
    auto next = saved.begin();
    for_each_row([&](std::span<std::byte> row) {
      std::copy_n(next, row.size(), row.begin());
      next += static_cast<std::ptrdiff_t>(row.size());
    });
  }

  void fill(std::uint32_t word) const {
    for_each_row([&](std::span<std::byte> row) {
      for (std::size_t at = 0; at < row.size(); at += sizeof word) {
        std::memcpy(&row[at], &word, std::min(sizeof word, row.size() - at));
      }
    });
  }

  /// Whether a word is still the marker, or many are near it, as after `x += 1`.
  [[nodiscard]] bool shows_marker() const {
    std::size_t words = 0;
    std::size_t near = 0;
    bool exact = false;
    for_each_row([&](std::span<std::byte> row) {
      for (std::size_t at = 0; at + sizeof marker <= row.size(); at += sizeof marker, ++words) {
        std::uint32_t word = 0;
        std::memcpy(&word, &row[at], sizeof word);
        word &= ~(1U << 31U);  // A NaN may have changed its sign.
        exact |= word == marker;
        near += word >> 16U == marker >> 16U ? 1 : 0;
      }
    });
    return exact || near > words / 256;
  }

  [[nodiscard]] std::string describe() const {
    return piece != nullptr ? store->describe(*piece) : store->describe();
  }
};

std::vector<Argument> arguments_of(const Record& record, const Call& call) {
  std::vector<Argument> arguments;
  for (std::size_t i = 0; i < record.declared_count; ++i) {
    const Use& use = record.uses()[i];
    const Region* region = use.piece == nullptr ? &record.regions()[use.region - 1] : nullptr;
    const Store* store = region != nullptr ? region->store : use.piece->store;
    if (store == nullptr) continue;
    const bool also_written =
        use.mode == Mode::read && std::ranges::any_of(record.uses(), [&](const Use& other) {
          return use.piece != nullptr && other.piece == use.piece && writes(other.mode);
        });
    if (!also_written)
      arguments.push_back({store, use.piece, call.buffer(i),
                           region != nullptr ? region->mode : use.mode, use.position});
  }
  return arguments;
}

/// Padding keeps what it was filled with. Only the first byte of a struct is sure to be none.
bool same_output(const Argument& argument, const std::vector<std::byte>& first) {
  const std::vector<std::byte> second = argument.save();
  const Layout& layout = argument.store->layout();
  if (!layout.padded) return first == second;
  for (std::size_t at = 0; at < first.size(); at += layout.element_bytes) {
    if (first[at] != second[at]) return false;
  }
  return true;
}

bool may_be_on_a_device(const Use& use) {
  return use.piece != nullptr && use.piece->residence.load() == Residence::replicated;
}

}  // namespace

void run_checked(Frame& frame, Record& record, const Call& call) {
  const std::vector<Argument> arguments = arguments_of(record, call);
  const auto overwritten = [](const Argument& argument) {
    return argument.mode == Mode::overwrite && argument.store->layout().plain &&
           argument.store->stands_for.store == nullptr;
  };
  const bool any_overwritten = std::ranges::any_of(arguments, overwritten);
  bool can_repeat = record.type->repeatable;
  std::vector<std::size_t> hashes;
  std::vector<std::vector<std::byte>> before;
  for (const Argument& argument : arguments) {
    const bool kept = any_overwritten && writes(argument.mode) && !overwritten(argument);
    can_repeat &= !kept || argument.store->layout().plain;
    hashes.push_back(writes(argument.mode) ? 0 : argument.hash());
    before.push_back(kept && argument.store->layout().plain ? argument.save()
                                                            : std::vector<std::byte>{});
  }
  const auto run_on = [&](std::uint32_t contents) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (overwritten(arguments[i])) arguments[i].fill(contents);
      if (!before[i].empty()) arguments[i].restore(before[i]);
    }
    record.type->run(record.closure(), call);
  };
  const auto accuse = [&](const Argument& argument, const char* fault) {
    return AccessError(fmt::format("task '{}', argument {}: it {}. Declare {} with write()",
                                   record.name(), argument.position + 1, fault,
                                   argument.describe()));
  };

  run_on(marker);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!writes(arguments[i].mode) && arguments[i].hash() != hashes[i]) {
      throw accuse(arguments[i], "changed what it declared as read");
    }
  }
  if (!any_overwritten) return;
  if (const Children* children = frame.children) {
    // Children may be the ones that set the elements, unless the task has waited for them all.
    if (children->joined_until != children->scope.log.written() || children->scope.had_errors() ||
        std::ranges::any_of(record.uses(), may_be_on_a_device)) {
      return;
    }
    can_repeat = false;
  }

  constexpr const char* depends =
      "depends on the old contents of what it declared as overwritten, or leaves some unset";
  for (const Argument& argument : arguments) {
    if (!overwritten(argument)) continue;
    const bool suspect = !argument.store->layout().padded && argument.shows_marker();
    if (suspect && !can_repeat) throw accuse(argument, depends);
    if (!can_repeat || !(suspect || record.type->self_contained)) continue;
    const std::vector<std::byte> first = argument.save();
    run_on(other_contents);
    if (same_output(argument, first)) continue;
    // A task that draws random numbers differs from run to run whatever it is given.
    run_on(marker);
    if (suspect || same_output(argument, first)) throw accuse(argument, depends);
  }
}

}  // namespace tessera::detail
