// Graphviz's DOT, with the attributes that DAGGEN, SimGrid and `tessera export` write.
#include <cgraph.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "reading.hpp"

namespace tessera::lab {
namespace {

using io::excerpt;

struct Close {
  void operator()(Agraph_t* graph) const { agclose(graph); }
};
using Dot = std::unique_ptr<Agraph_t, Close>;

std::mutex library_mutex;  // The parser's state is global. It guards the next three too.
std::string complaints;
std::size_t edges_left = 0;
bool abandoned = false;  // The parser was left in the middle of a file, and cannot read another.

/// `{a b} -> {c d}` is four edges, so a short file can ask for billions. One may have so many more
/// than it has bytes.
constexpr std::size_t most_unwritten_edges = 1'000'000;
struct TooManyEdges {};

/// The library calls this for everything that it makes, and has no other way to be stopped.
long count_edges(void* state, int sort, char* name, IDTYPE* id, int create) {
  if (sort == AGEDGE && create != 0 && edges_left-- == 0) throw TooManyEdges{};
  return AgIdDisc.map(state, sort, name, id, create);
}

[[noreturn]] void fail(const io::TextFile& file, std::string_view cause) {
  throw Error(fmt::format("{}: {}", file.name(), cause));
}

/// Reading to the end leaves no text in the parser for the next file.
std::vector<Dot> graphs_in(std::string_view text) {
  static Agiodisc_t input = AgIoDisc;  // A graph refers to it for as long as it lives.
  input.afread = [](void* channel, char* buffer, int size) {
    auto& rest = *static_cast<std::string_view*>(channel);
    const std::size_t count = rest.copy(buffer, size);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  };
  static Agiddisc_t ids = AgIdDisc;
  ids.map = count_edges;
  Agdisc_t discipline = AgDefaultDisc;
  discipline.id = &ids;
  discipline.io = &input;
  std::vector<Dot> graphs;
  while (Dot graph{agread(&text, &discipline)}) graphs.push_back(std::move(graph));
  return graphs;
}

/// Outside a graph, the parser takes an open comment or string for the end, and stays inside it for
/// the next file. This closes whichever is open, and returns whether one was.
bool close_what_is_open(std::string_view text) {
  const auto is_open = [] { return graphs_in("digraph {}").empty(); };
  if (!is_open()) return false;
  const std::string brackets(std::ranges::count(text, '<'), '>');
  for (const std::string& closer : {std::string("*/"), brackets, std::string("\"")}) {
    if (is_open()) graphs_in(closer);
  }
  return true;
}

Dot parse(const io::TextFile& file) {
  require_dot_within_limits(file);
  complaints.clear();
  agseterrf([](char* text) {
    if (complaints.size() < 1000) complaints += text;
    return 0;
  });
  agreadline(1);
  if (abandoned) fail(file, "no more DOT can be read after a file with too many edges");
  const std::size_t most_edges = edges_left = file.text().size() + most_unwritten_edges;
  std::vector<Dot> graphs;
  try {
    graphs = graphs_in(file.text());
  } catch (const TooManyEdges&) {
    abandoned = true;
    fail(file, fmt::format("its groups in braces make more than {} edges, which is the limit for a "
                           "file of its size. Put a task between the groups",
                           most_edges));
  }
  const std::string faults = complaints;
  const bool left_open = close_what_is_open(file.text());
  if (faults.find("memory exhausted") != std::string::npos)  // The parser's stack is full.
    fail(file, "a statement chains more edges than the limit of about 2,400; split it");
  // Warnings count too: the library reads `cost=1e3` as two words, and only warns.
  if (!faults.empty()) {
    std::string_view all = faults;
    const std::string_view first = io::take_line(all);
    fail(file, fmt::format("this is not DOT: {}", first.substr(first.find(' ') + 1, 200)));
  }
  if (left_open) fail(file, "this is not DOT: it ends inside a comment or a string");
  if (graphs.empty()) fail(file, "this is not DOT: it holds no whole graph");
  if (graphs.size() > 1) fail(file, "it holds more than one graph");
  if (agisdirected(graphs[0].get()) == 0)
    fail(file, "edges need a direction: write digraph and ->");
  return std::move(graphs[0]);
}

/// The first of these attributes that a node or an edge has.
std::string_view attribute(void* object, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = agget(object, const_cast<char*>(name));
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

}  // namespace

void tessera_read_dot(const io::TextFile& file, double flops, TaskGraph& graph) {
  const std::scoped_lock lock(library_mutex);
  const Dot owner = parse(file);
  Agraph_t* const dot = owner.get();
  const auto amount = [&](std::string_view text, const char* what, auto describe_owner) {
    if (text.empty()) return 0.0;
    if (const std::string fault = fault_of_amount(text); !fault.empty()) {
      fail(file, fmt::format("the {} of {} {}", what, describe_owner(), fault));
    }
    return parse_number(text).value_or(0);
  };

  std::unordered_map<const Agnode_t*, Id> ids;
  bool has_costs = false;
  for (Agnode_t* node = agfstnode(dot); node != nullptr; node = agnxtnode(dot, node)) {
    const auto describe = [&] { return "task " + excerpt(agnameof(node)); };
    const std::string_view time = attribute(node, {"cost", "seconds", "Weight", "weight"});
    const std::string_view size = attribute(node, {"size"});
    has_costs = has_costs || !time.empty() || !size.empty();
    const double cost =
        time.empty() ? amount(size, "size", describe) / flops : amount(time, "cost", describe);
    ids[node] = graph.add_task({.name = graph.add_name(agnameof(node)), .cost = cost});
  }
  if (!has_costs) {
    for (TaskGraph::Task& task : graph.tasks) task.cost = 1;
  }

  for (Agnode_t* node = agfstnode(dot); node != nullptr; node = agnxtnode(dot, node)) {
    for (Agedge_t* edge = agfstout(dot, node); edge != nullptr; edge = agnxtout(dot, edge)) {
      const Id from = ids[node];
      const Id to = ids[aghead(edge)];
      const auto describe = [&] {
        return fmt::format("edge {} -> {}", excerpt(graph.name_of(from)),
                           excerpt(graph.name_of(to)));
      };
      const std::string_view size = attribute(edge, {"size"});
      const bool only_orders = parse_number(size) == -1;  // As SimGrid writes it.
      graph.edges.push_back(
          {.from = from,
           .to = to,
           .cost = amount(attribute(edge, {"cost", "Weight", "weight"}), "cost", describe),
           .bytes = only_orders ? 0 : amount(size, "size", describe)});
    }
  }
}

}  // namespace tessera::lab
