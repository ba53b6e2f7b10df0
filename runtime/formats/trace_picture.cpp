// The picture in a trace: how it is added to a finished file, and how it is read.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <system_error>

#include "trace_contents.hpp"
#include "trace_output.hpp"

namespace tessera {
namespace detail::trace_format {
namespace {

using Picture = Trace::Picture;

bool is_possible(const Picture::Placement& place) {
  constexpr double limit = 1e18;  // Keeps a product with a size finite. NaN fails it too.
  return std::abs(place.left) < limit && std::abs(place.top) < limit && place.element_width > 0 &&
         place.element_width < limit && place.element_height > 0 && place.element_height < limit;
}

bool is_possible(const Picture& picture) {
  const auto fits = [](int side) { return side >= 1 && side <= Picture::longest_side; };
  return fits(picture.width) && fits(picture.height) &&
         (picture.channels == 1 || picture.channels == 3 || picture.channels == 4) &&
         std::ssize(picture.pixels) == Index{picture.width} * picture.height * picture.channels &&
         std::ranges::all_of(picture.placements, [](const auto& one) { return is_possible(one); });
}

/// The whole block, with its header.
std::string encode(const Picture& picture) {
  constexpr std::size_t record_room = 6 * longest_number;
  std::size_t room = sizeof(BlockHeader) + record_room + picture.pixels.size();
  for (const auto& place : picture.placements) room += record_room + place.store.size();
  if (room > largest_block) throw Error("it takes over 1 GiB");

  std::string block(room, '\0');
  Encoder out{&block[sizeof(BlockHeader)]};
  for (const int field : {picture.width, picture.height, picture.channels}) out.integer(field);
  out.text({reinterpret_cast<const char*>(picture.pixels.data()), picture.pixels.size()});
  for (const auto& place : picture.placements) {
    out.text(place.store);
    for (const double field : {place.left, place.top, place.element_width, place.element_height}) {
      out.real(field);
    }
  }
  block.resize(static_cast<std::size_t>(out.at - block.data()));
  seal({.type = BlockType::picture,
        .records = static_cast<std::uint32_t>(1 + picture.placements.size())},
       block);
  return block;
}

/// Returns 0, or an `errno`.
int write_at(int descriptor, std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return errno;
    bytes.remove_prefix(static_cast<std::size_t>(count));
    offset += static_cast<std::size_t>(count);
  }
  return 0;
}

/// Puts `block` before the one that ends the file. Returns 0, or an `errno`.
int insert_before(const InputBlock& last, std::string block, int descriptor) {
  std::string ending(sizeof last.header + last.header.bytes, '\0');
  const auto offset = static_cast<off_t>(last.offset);
  if (::pread(descriptor, ending.data(), ending.size(), offset) != std::ssize(ending)) return EIO;
  block += ending;
  rlimit limit{};  // To write past it would kill the program with a signal.
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && last.offset + block.size() > limit.rlim_cur) {
    return EFBIG;
  }
  const int error = write_at(descriptor, last.offset, block);
  if (error != 0 && ::ftruncate(descriptor, offset + std::ssize(ending)) == 0) {
    write_at(descriptor, last.offset, ending);
  }
  return error;
}

void insert_picture(const std::string& path, const Picture& picture) {
  if (!is_possible(picture)) {
    throw Error(
        "it needs sides of 1 to 8192, 1, 3 or 4 channels, a byte for each of those in each pixel, "
        "and finite placements whose elements have a size");
  }
  OpenFile output(std::fopen(path.c_str(), "r+e"));
  if (!output) throw Error(std::generic_category().message(errno));
  const int descriptor = ::fileno(output.get());
  if (!claim(descriptor)) throw Error("the trace has not ended: a runtime is writing it");
  const InputFile file(path);
  if (file.blocks().empty() || file.blocks().back().header.type != BlockType::end) {
    throw Error("the trace was cut short");
  }
  int error = insert_before(file.blocks().back(), encode(picture), descriptor);
  if (std::fclose(output.release()) != 0 && error == 0) error = errno;
  if (error != 0) throw Error(std::generic_category().message(error));
}

}  // namespace

void decode_picture(Decoder in, std::uint32_t records, TraceContents& trace) {
  Picture picture{.width = in.any_int(), .height = in.any_int(), .channels = in.any_int()};
  const std::string_view pixels = in.text();
  picture.pixels.assign(pixels.begin(), pixels.end());
  trace.placement_of.assign(trace.store_names.size(), Numbering<std::string>::absent);
  for (std::uint32_t i = 1; i < records; ++i) {
    picture.placements.push_back(
        {std::string(in.text()), in.real(), in.real(), in.real(), in.real()});
    const std::uint32_t name = trace.store_names.find(picture.placements.back().store);
    if (name < trace.placement_of.size()) trace.placement_of[name] = i - 1;
  }
  in.require(is_possible(picture), "holds a picture of an impossible size");
  trace.picture = std::move(picture);
}

}  // namespace detail::trace_format

void add_picture(const std::string& path, const Trace::Picture& picture) {
  try {
    detail::trace_format::insert_picture(path, picture);
  } catch (const Error& error) {
    throw TraceError("cannot add a picture to the trace '" + path + "': " + error.what());
  }
}

}  // namespace tessera
