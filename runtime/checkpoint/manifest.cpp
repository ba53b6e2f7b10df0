#include "manifest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <map>

namespace tessera::detail::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

constexpr std::size_t word = sizeof(std::uint64_t);
// No item has more bytes, so products of sizes do not overflow.
constexpr std::uint64_t most_bytes = std::uint64_t{1} << 62U;

void put_all(std::string& bytes, Index3 numbers) {
  for (int axis = 0; axis < 3; ++axis) put(bytes, numbers[axis]);
}

Item decode_item(Decoder& in) {
  Item item{std::string(in.text()), std::string(in.text()), in.number(most_bytes), {}};
  std::uint64_t room = most_bytes / std::max<std::uint64_t>(item.element_bytes, 1);
  for (int axis = 0; axis < 3; ++axis) {
    item.size[axis] = static_cast<Index>(in.number(room));
    room /= std::max<Index>(item.size[axis], 1);
  }
  return item;
}

Chunk decode_chunk(Decoder& in, const std::vector<Item>& items) {
  Chunk chunk{.item = in.number()};
  in.require(chunk.item < items.size());
  const Item& item = items[chunk.item];
  auto& [origin, size] = chunk.box;
  for (int axis = 0; axis < 3; ++axis) origin[axis] = in.number(item.size[axis]);
  for (int axis = 0; axis < 3; ++axis) size[axis] = in.number(item.size[axis] - origin[axis]);
  chunk.rank = in.number();
  chunk.offset = in.number(most_bytes);
  chunk.bytes = in.number(most_bytes);
  chunk.checksum = in.number();
  in.require(size.volume() > 0);
  in.require(item.element_bytes == 0
                 ? size == item.size
                 : chunk.bytes == 0 || chunk.bytes == size.volume() * item.element_bytes);
  return chunk;
}

}  // namespace

// Each stir is one to one, in the sum and in the word, so no change of one word goes unseen.
std::uint64_t checksum(std::string_view bytes) {
  const auto stir = [](std::uint64_t sum, std::uint64_t next) {
    constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
    return std::rotl(sum + next * odd, 31) * odd;
  };
  std::uint64_t total = bytes.size();
  std::array<std::uint64_t, 4> lanes{1, 2, 3, 4};
  const auto add_row = [&](const char* first, std::size_t size) {
    std::array<std::uint64_t, 4> row{};
    std::memcpy(row.data(), first, size);
    for (std::size_t i = 0; i < row.size(); ++i) lanes[i] = stir(lanes[i], row[i]);
  };
  for (; bytes.size() >= sizeof lanes; bytes.remove_prefix(sizeof lanes))
    add_row(bytes.data(), sizeof lanes);
  if (!bytes.empty()) add_row(bytes.data(), bytes.size());
  for (const std::uint64_t lane : lanes) total = stir(total, lane);
  return total;
}

void put(std::string& bytes, std::uint64_t number) {
  bytes.append(std::bit_cast<std::array<char, word>>(number).data(), word);
}

void put(std::string& bytes, std::string_view text) {
  put(bytes, text.size());
  bytes += text;
}

std::uint64_t Decoder::number(std::uint64_t most) {
  require(rest_.size() >= word);
  std::uint64_t number = 0;
  std::memcpy(&number, rest_.data(), word);
  rest_.remove_prefix(word);
  require(number <= most);
  return number;
}

std::string_view Decoder::text() {
  const std::uint64_t length = number();
  require(length <= rest_.size());
  return std::exchange(rest_, rest_.substr(length)).substr(0, length);
}

void Decoder::require(bool condition) const {
  if (!condition) damaged(path_, "holds a size that cannot be");
}

std::string encode(const Manifest& manifest) {
  std::string bytes(magic);
  put(bytes, version);
  put(bytes, manifest.step);
  put(bytes, manifest.problem.size());
  for (const auto& [name, value] : manifest.problem) {
    put(bytes, name);
    put(bytes, value);
  }
  put(bytes, manifest.items.size());
  for (const Item& item : manifest.items) {
    put(bytes, item.name);
    put(bytes, item.type);
    put(bytes, item.element_bytes);
    put_all(bytes, item.size);
  }
  put(bytes, manifest.chunks.size());
  for (const Chunk& chunk : manifest.chunks) {
    put(bytes, chunk.item);
    put_all(bytes, chunk.box.origin);
    put_all(bytes, chunk.box.size);
    for (const std::uint64_t number : {chunk.rank, chunk.offset, chunk.bytes, chunk.checksum})
      put(bytes, number);
  }
  put(bytes, checksum(bytes));
  return bytes;
}

Manifest decode(std::string_view bytes, const std::string& path) {
  if (bytes.size() < magic.size() + 2 * word) damaged(path, "is cut short");
  if (!bytes.starts_with(magic)) damaged(path, "does not begin as a checkpoint's files do");
  const std::string_view checked = bytes.substr(0, bytes.size() - word);
  if (Decoder(bytes.substr(checked.size()), path).number() != checksum(checked))
    damaged(path, "does not match its checksum");
  Decoder in(checked.substr(magic.size()), path);
  if (const std::uint64_t found = in.number(); found != version) {
    throw CheckpointError(
        fmt::format("the checkpoint {} has format version {}, and this release reads version {}",
                    std::filesystem::path(path).parent_path().string(), found, version));
  }
  Manifest manifest{.step = static_cast<Index>(in.number())};
  for (std::size_t left = in.count(); left > 0; --left) {
    const std::string_view name = in.text();
    manifest.problem.emplace_back(name, in.text());
  }
  for (std::size_t left = in.count(); left > 0; --left) manifest.items.push_back(decode_item(in));
  for (std::size_t left = in.count(); left > 0; --left)
    manifest.chunks.push_back(decode_chunk(in, manifest.items));
  in.require_end();
  return manifest;
}

void damaged(std::string_view path, std::string_view how) {
  const std::filesystem::path file(path);
  throw CheckpointError(fmt::format(
      "the checkpoint {} is damaged: its file {} {}. Remove that checkpoint to do without it",
      file.parent_path().string(), file.filename().string(), how));
}

std::string difference(const Problem& saved, const Problem& wanted) {
  std::map<std::string_view, std::string_view> saved_values(saved.begin(), saved.end());
  std::map<std::string_view, std::string_view> wanted_values(wanted.begin(), wanted.end());
  for (const Problem* problem : {&wanted, &saved}) {
    for (const auto& fact : *problem) {
      const std::string_view was = saved_values[fact.first];
      const std::string_view is = wanted_values[fact.first];
      if (was == is) continue;
      return fmt::format("its {} is {}, and here it is {}", fact.first,
                         was.empty() ? "not given" : was, is.empty() ? "not given" : is);
    }
  }
  return "";
}

}  // namespace tessera::detail::checkpoint

std::string tessera::fingerprint(std::span<const std::byte> bytes) {
  return fmt::format("{:016x}", detail::checkpoint::checksum(
                                    {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}
