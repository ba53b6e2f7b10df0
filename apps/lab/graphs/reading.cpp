#include "reading.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <io/json.hpp>

namespace tessera::lab {

std::optional<double> parse_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t+"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::string fault_of_amount(std::string_view text) {
  if (text.empty()) return "is missing";
  const std::optional<double> number = parse_number(text);
  if (number && *number >= 0) return "";
  return fmt::format("is {}: {}", number ? "negative" : "not a number", io::excerpt(text));
}

double amount(const io::Json& value, std::string_view what, std::string_view owner) {
  const double number = value.number();
  if (number < 0) {
    value.fail(fmt::format("the {} {} is negative: {}", what, io::excerpt(owner), number));
  }
  return number;
}

Id TaskNames::find(std::string_view key) const {
  const auto found = ids_.find(key);
  return found == ids_.end() ? TaskGraph::none : found->second;
}

void Workflow::add_task(std::string_view name, double seconds) {
  graph_.add_task({.name = graph_.add_name(std::string(name)), .cost = seconds});
  read_.emplace_back();
  written_.emplace_back();
}

void Workflow::add_file(std::string_view name, double bytes, bool written) {
  const std::size_t id = file_ids_.emplace(name, file_ids_.size()).first->second;
  (written ? written_ : read_).back().push_back({id, bytes});
}

void Workflow::add_implied_edges() {
  std::vector<Id> writers(file_ids_.size());
  std::vector<Id> writer(file_ids_.size());
  for (Id task = 0; task < written_.size(); ++task) {
    for (const File& file : written_[task]) {
      ++writers[file.id];
      writer[file.id] = task;
    }
  }
  for (Id task = 0; task < read_.size(); ++task) {
    for (const File& file : read_[task]) {
      if (writers[file.id] == 1 && writer[file.id] != task) add_edge(writer[file.id], task);
    }
  }
}

TaskGraph Workflow::finish() {
  const auto keep_each_once = [](auto& list, auto key) {
    std::ranges::sort(list, {}, key);
    list.erase(std::ranges::unique(list, {}, key).begin(), list.end());
  };
  for (std::vector<File>& files : read_) keep_each_once(files, &File::id);
  for (std::vector<File>& files : written_) keep_each_once(files, &File::id);
  add_implied_edges();
  keep_each_once(graph_.edges,
                 [](const TaskGraph::Edge& edge) { return std::pair(edge.to, edge.from); });

  for (TaskGraph::Edge& edge : graph_.edges) {
    // Going through the shorter list keeps a task with very many files and neighbours cheap.
    const std::vector<File>& written = written_[edge.from];
    const std::vector<File>& read = read_[edge.to];
    const bool fewer_written = written.size() < read.size();
    const std::vector<File>& longer = fewer_written ? read : written;
    for (const File& file : fewer_written ? written : read) {
      const auto same = std::ranges::lower_bound(longer, file.id, {}, &File::id);
      if (same == longer.end() || same->id != file.id) continue;
      edge.bytes += fewer_written ? file.bytes : same->bytes;
    }
  }
  return std::move(graph_);
}

}  // namespace tessera::lab
