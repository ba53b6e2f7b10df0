#include "folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace tessera::detail::checkpoint {
namespace {

namespace fs = std::filesystem;

/// Takes a word and a number off the front.
template <class Number>
bool take(std::string_view& name, std::string_view word, Number& number) {
  if (!name.starts_with(word)) return false;
  const auto [end, error] = std::from_chars(name.begin() + word.size(), name.end(), number);
  name = {end, name.end()};
  return error == std::errc{};
}

bool is_numbered(const Path& file, std::string_view word) {
  const std::string name = file.filename();
  std::string_view rest = name;
  std::uint64_t rank = 0;
  return take(rest, word, rank) && rest.empty();
}

/// Without symbolic links.
std::vector<Path> contents(const Path& folder, fs::file_type type) {
  std::vector<Path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (std::error_code gone; entry->symlink_status(gone).type() == type) paths.push_back(*entry);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw CheckpointError(
        fmt::format("cannot read the checkpoints in {}: {}", folder.string(), error.message()));
  }
  return paths;
}

bool is_ours(const Path& path) {
  if (!is_numbered(path, "data-") && !is_numbered(path, "index-") && !is_numbered(path, "draft-"))
    return false;
  const File file(path, File::Use::read);
  return magic.starts_with(file.read(0, std::min<std::uint64_t>(file.size(), magic.size())));
}

bool is_like(const Path& checkpoint, const Manifest& like) {
  try {
    const Manifest manifest = read_manifest(manifest_path(checkpoint));
    return difference(manifest.problem, like.problem).empty() &&
           std::ranges::is_permutation(manifest.items, like.items, {}, &Item::name, &Item::name);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::vector<Entry> checkpoints_in(const Path& folder) {
  std::vector<Entry> entries;
  for (const Path& path : contents(folder, fs::file_type::directory)) {
    const std::string name = path.filename();
    std::string_view rest = name;
    std::uint32_t number = 0;
    Index step = 0;
    if (!take(rest, "checkpoint-", number) || !take(rest, "-step-", step) || !rest.empty())
      continue;
    // One that cannot be looked into is not taken for unfinished.
    std::error_code error;
    const auto manifest = symlink_status(manifest_path(path), error);
    entries.push_back({number, path, manifest.type() != fs::file_type::not_found});
  }
  std::ranges::sort(entries, std::greater{}, &Entry::number);
  return entries;
}

Path checkpoint_path(const Path& folder, std::uint64_t number, Index step) {
  return folder / fmt::format("checkpoint-{:06}-step-{}", number, step);
}

Path data_path(const Path& checkpoint, std::uint64_t rank) {
  return checkpoint / fmt::format("data-{}", rank);
}

Path index_path(const Path& checkpoint, std::uint64_t rank) {
  return checkpoint / fmt::format("index-{}", rank);
}

Path draft_path(const Path& checkpoint, std::uint64_t rank) {
  return checkpoint / fmt::format("draft-{}", rank);
}

std::size_t count_indexes(const Path& checkpoint) {
  return std::ranges::count_if(contents(checkpoint, fs::file_type::regular),
                               [](const Path& file) { return is_numbered(file, "index-"); });
}

Manifest read_manifest(const Path& file) {
  constexpr std::uint64_t longest = std::uint64_t{1} << 31U;  // Some 24 million tiles.
  const File opened(file, File::Use::read);
  if (opened.size() > longest) damaged(file.string(), "is longer than 2 GiB");
  return decode(opened.read(0, opened.size()), file);
}

void remove_checkpoint(const Path& checkpoint) {
  std::error_code error;
  if (fs::remove(manifest_path(checkpoint), error); error) return;
  try {
    File(checkpoint, File::Use::folder).sync();  // F2
    for (const Path& file : contents(checkpoint, fs::file_type::regular)) {
      if (is_ours(file)) fs::remove(file, error);
    }
  } catch (const CheckpointError&) {  // The next save tries again.
  }
  fs::remove(checkpoint, error);
}

void prune(const Path& folder, std::uint64_t number, const Manifest& like, int keep) {
  for (const Entry& entry : checkpoints_in(folder)) {
    if (entry.number >= number) continue;
    if (!entry.whole || (is_like(entry.path, like) && --keep < 0)) remove_checkpoint(entry.path);
  }
}

}  // namespace tessera::detail::checkpoint
