#include <fmt/core.h>

#include <algorithm>
#include <io/characters.hpp>
#include <io/numbers.hpp>
#include <io/pqr.hpp>
#include <io/reserve.hpp>

namespace tessera::io {
namespace {

/// The columns of the PDB format leave no blank before a coordinate of -100 or less, so a minus
/// sign straight after decimals ends a field too: "-98.250-101.500".
const char* end_of_field(const char* next, const char* end) {
  for (bool has_point = false; next != end; ++next) {
    if (*next > '.') continue;  // Letters and digits.
    if (is_blank(*next) || (has_point && *next == '-' && is_digit(next[-1]))) break;
    has_point = has_point || *next == '.';
  }
  return next;
}

void split(std::string_view line, std::vector<std::string_view>& fields) {
  fields.clear();
  const char* end = line.data() + line.size();
  for (const char* next = line.data(); (next = std::find_if_not(next, end, is_blank)) != end;) {
    const char* start = next;
    next = end_of_field(start, end);
    fields.emplace_back(start, next);
  }
}

/// Nor is there one before a long serial number: "HETATM10000".
bool has_serial(std::string_view field, std::string_view record) {
  return field.starts_with(record) && field.size() > record.size() &&
         is_digit(field[record.size()]);
}

}  // namespace

std::vector<PqrAtom> read_pqr(const TextFile& file) {
  constexpr std::size_t short_line = 50;
  std::vector<PqrAtom> atoms;
  reserve_to_fill(atoms, file.text().size() / short_line);
  std::vector<std::string_view> fields;
  for (std::string_view rest = file.text(); !rest.empty();) {
    const std::string_view line = take_line(rest);
    split(line, fields);
    if (fields.empty()) continue;
    const bool joined = has_serial(fields[0], "ATOM") || has_serial(fields[0], "HETATM");
    if (fields[0] != "ATOM" && fields[0] != "HETATM" && !joined) continue;

    const std::size_t count = fields.size() + (joined ? 1 : 0);
    if (count != 10 && count != 11) {
      file.fail(line.begin(),
                fmt::format("an atom has 10 fields, or 11 with a chain letter, not {}", count));
    }
    // Without this test, a field too few or too many would shift the numbers unnoticed.
    const std::string_view residue = fields[fields.size() - 6];
    if (std::ranges::none_of(residue, is_digit) || residue.find('.') != std::string_view::npos) {
      file.fail(line.begin(),
                fmt::format("x, y, z, charge and radius must follow the residue's number, not {}",
                            excerpt(residue)));
    }
    auto next = [&, field = fields.end() - 5](std::string_view what) mutable {
      return Numbers(file, *field++).real<float>(what);
    };
    atoms.push_back({next("x"), next("y"), next("z"), next("the charge"), next("the radius")});
  }
  if (atoms.empty()) file.fail(file.text().begin(), "there is no ATOM or HETATM line");
  return atoms;
}

}  // namespace tessera::io
