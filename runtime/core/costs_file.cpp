// The file is text, a record to a line, with its words in the order of the structures' members:
//
//   tessera-costs 1
//   link "host" "cuda0" "NVIDIA H100" 5.2e+10 8e-06
//   time "gemm" "cuda" "NVIDIA H100" 25165824 4.1e-05 560 64 1767225600000
//   end
//
// Readers take no lock, because the file is only ever replaced whole.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>
#include <tessera/costs.hpp>
#include <tessera/detail/user_cache.hpp>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

#include "regression.hpp"

namespace tessera {
namespace {

constexpr std::string_view magic = "tessera-costs";
constexpr int format_version = 1;
constexpr std::size_t most_times = 4096;
constexpr std::size_t most_links = 256;
constexpr std::size_t longest_names = 512;  // Of one record, together.
constexpr std::size_t most_file_bytes = std::size_t{8} << 20U;
// A program waits at its end for so long at most, while others store their times.
constexpr std::chrono::seconds lock_patience{5};

bool is_sound(const KernelTime& time) {
  return time.seconds > 0 && time.seconds < 1e15 && time.trust >= 0 &&
         time.kernel.size() + time.kind.size() + time.hardware.size() <= longest_names;
}

bool is_sound(const LinkSpeed& link) {
  return link.bytes_per_second >= 1 && link.bytes_per_second < 1e18 && link.latency >= 0 &&
         link.latency < 1e3 &&
         link.from.size() + link.to.size() + link.hardware.size() <= longest_names;
}

struct Contents {
  enum class State { whole, damaged, foreign, newer };

  Costs costs{};  ///< Of a damaged file, what comes before the damage.
  State state = State::whole;
  std::string fault{};
};

bool read_record(std::istream& in, const std::string& word, Costs& costs) {
  if (KernelTime time; word == "time") {
    in >> std::quoted(time.kernel) >> std::quoted(time.kind) >> std::quoted(time.hardware) >>
        time.bytes >> time.seconds >> time.samples >> time.trust >> time.measured_at;
    if (!in || !is_sound(time)) return false;
    costs.times.push_back(std::move(time));
    return true;
  }
  LinkSpeed link;
  in >> std::quoted(link.from) >> std::quoted(link.to) >> std::quoted(link.hardware) >>
      link.bytes_per_second >> link.latency;
  // A file that stops here may have lost the number's last digits.
  if (word != "link" || !in.good() || !is_sound(link)) return false;
  costs.links.push_back(std::move(link));
  return true;
}

Contents contents_of(const std::string& path) {
  using enum Contents::State;
  std::string text = detail::read_whole_file(path, most_file_bytes);
  if (text.empty()) return {};  // A first writer has only just made it.
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return {{}, foreign, fmt::format("{} is UTF-16 text; save it as UTF-8", path)};

  std::istringstream in(text);
  in.imbue(std::locale::classic());
  std::string word;
  int version = 0;
  if (!(in >> word >> version) || word != magic || version < 1) {
    return {{},
            foreign,
            fmt::format("{} is not a file of cost models, which starts with '{} {}'", path, magic,
                        format_version)};
  }
  if (version > format_version) {
    return {{},
            newer,
            fmt::format("{} has version {} of the format, and this Tessera reads version {}", path,
                        version, format_version)};
  }

  Contents contents;
  while ((in >> std::ws).good()) {
    const std::streamoff start = in.tellg();
    in >> word;
    if (word == "end") return contents;
    if (read_record(in, word, contents.costs)) continue;
    const auto line = std::count(text.begin(), text.begin() + start, '\n') + 1;
    return {std::move(contents.costs), damaged,
            fmt::format("{}:{}: this is not a valid 'time' or 'link' record", path, line)};
  }
  return {std::move(contents.costs), damaged,
          fmt::format("{} is cut short: its last line has to be 'end'", path)};
}

/// The processor's model, so that the like nodes of a cluster share a file in a shared home, and a
/// container keeps its file although its name changes.
std::string machine_name() {
  std::string name;
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; name.empty() && std::getline(processors, line) && !line.empty();) {
    if (line.starts_with("model name")) name = line.substr(line.find(':') + 1);
  }
  if (std::array<char, 256> host{}; name.empty() && gethostname(host.data(), host.size() - 1) == 0)
    name = host.data();

  std::string plain;
  for (const char letter : name.substr(0, 100)) {
    if (std::isalnum(letter, std::locale::classic())) {
      plain += std::tolower(letter, std::locale::classic());
    } else if (!plain.empty() && plain.back() != '-') {
      plain += '-';
    }
  }
  if (plain.ends_with('-')) plain.pop_back();
  return plain.empty() ? "machine" : plain;
}

void merge_times(std::vector<KernelTime>& times, const std::vector<KernelTime>& added) {
  const std::int64_t now = detail::milliseconds_since_1970();
  std::map<std::string, KernelTime> latest;
  const auto add = [&](KernelTime time) {
    if (!is_sound(time)) return;
    // A clock that was ahead must not make a time the latest for ever.
    time.measured_at = std::min(time.measured_at, now);
    const auto [place, is_new] = latest.try_emplace(
        fmt::format("{}\n{}\n{}\n{:20}", time.kernel, time.kind, time.hardware, time.bytes), time);
    if (!is_new && time.measured_at >= place->second.measured_at) place->second = std::move(time);
  };
  for (KernelTime& time : times) add(std::move(time));
  for (const KernelTime& time : added) add(time);

  times.clear();
  for (auto& [key, time] : latest) times.push_back(std::move(time));
  if (times.size() <= most_times) return;
  std::ranges::nth_element(times, times.begin() + most_times, std::greater{},
                           &KernelTime::measured_at);
  times.resize(most_times);
}

void merge_links(std::vector<LinkSpeed>& links, const std::vector<LinkSpeed>& added) {
  for (const LinkSpeed& link : added) {
    std::erase_if(links, [&](const LinkSpeed& old) {
      return old.from == link.from && old.to == link.to && old.hardware == link.hardware;
    });
    links.push_back(link);
  }
  if (links.size() > most_links) links.erase(links.begin(), links.end() - most_links);
}

}  // namespace

std::optional<double> Costs::time(std::string_view kernel, std::string_view kind,
                                  std::size_t bytes) const {
  // A file may have several models of one kind of worker. The one that was used last counts.
  const KernelTime* latest = nullptr;
  for (const KernelTime& time : times) {
    if (time.kernel != kernel || time.kind != kind) continue;
    if (latest == nullptr || time.measured_at > latest->measured_at) latest = &time;
  }
  if (latest == nullptr) return std::nullopt;
  std::vector<detail::Timing> known;
  for (const KernelTime& time : times) {
    if (time.kernel != kernel || time.kind != kind || time.hardware != latest->hardware) continue;
    if (time.bytes == bytes) return time.seconds;
    known.push_back({static_cast<double>(time.bytes), time.seconds});
  }
  return detail::fit_time(std::move(known), static_cast<double>(bytes));
}

std::string costs_file(const std::string& cache_home) {
  const std::string folder = detail::cache_folder(cache_home);
  return folder.empty() ? "" : fmt::format("{}/{}.costs", folder, machine_name());
}

Costs read_costs(const std::string& path) {
  Contents contents = contents_of(path);
  if (contents.state != Contents::State::whole) throw Error(contents.fault);
  return std::move(contents.costs);
}

void write_costs(const std::string& path, const Costs& costs) {
  std::ostringstream out;
  out << fmt::format("{} {}\n", magic, format_version);
  const auto begin_record = [&](const char* word, const auto&... names) {
    out << word;
    ((out << ' ' << std::quoted(names)), ...);
  };
  for (const LinkSpeed& link : costs.links) {
    if (!is_sound(link)) continue;
    begin_record("link", link.from, link.to, link.hardware);
    out << fmt::format(" {:.6g} {:.6g}\n", link.bytes_per_second, link.latency);
  }
  for (const KernelTime& time : costs.times) {
    if (!is_sound(time)) continue;
    begin_record("time", time.kernel, time.kind, time.hardware);
    out << fmt::format(" {} {:.6g} {} {} {}\n", time.bytes, time.seconds, time.samples, time.trust,
                       time.measured_at);
  }
  out << "end\n";

  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  AtomicFile file(path);
  file.write(out.str());
  file.commit();
}

void merge_costs(const std::string& path, const Costs& costs) {
  using enum Contents::State;
  const detail::FileLock lock(path, lock_patience);
  Contents contents = contents_of(path);
  // Anywhere but in Tessera's own cache, a file of another sort may be somebody's work.
  if (contents.state == newer || (contents.state == foreign && path != costs_file()))
    throw Error(contents.fault);
  merge_times(contents.costs.times, costs.times);
  merge_links(contents.costs.links, costs.links);
  write_costs(path, contents.costs);
}

}  // namespace tessera
