// Tells generators, traces and the formats of files apart.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <io/json.hpp>
#include <kit/runner.hpp>
#include <lab/graphs.hpp>
#include <tessera/plugin.hpp>
#include <tessera/trace.hpp>

#include "parameters.hpp"
#include "reading.hpp"

namespace tessera::lab {
namespace {

bool is_file(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(path, error) && !std::filesystem::is_directory(path, error);
}

/// Empty for a pipe, whose bytes a look would use up.
std::string first_bytes(const std::string& path, std::size_t count) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return "";
  std::ifstream file(path, std::ios::binary);
  std::string bytes(count, '\0');
  bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

/// Policies and programs are easily named where a graph belongs.
void refuse_code(const std::string& path) {
  if (!plugin_file(path).empty()) {
    throw OptionError(fmt::format(
        "{0} is no graph. A policy runs on one, as in: tessera simulate cholesky --workers 4 "
        "--scheduler {0}",
        path));
  }
  if (first_bytes(path, 4) == "\177ELF") {
    throw OptionError(fmt::format(
        "{0} is a program, and no graph. Record its graph with `TESSERA_TRACE=run.trace {1}` and "
        "name run.trace, or time it with `tessera compare -- {1}`",
        path, path.find('/') == std::string::npos ? "./" + path : path));
  }
}

/// From the first character that is neither blank nor in a line of `#`.
std::string_view significant(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with('#')) return text;
    io::take_line(text);
  }
}

TaskGraph read_text(const io::TextFile& file, double flops) {
  std::string_view start = significant(file.text());
  if (start.empty()) throw Error(file.name() + " is empty");
  if (start[0] == '{' || start[0] == '[') {
    const io::Json root = io::Json::parse(file);
    return root.find("schemaVersion") != nullptr ? read_wfformat(root) : read_json_graph(root);
  }
  if (start[0] >= '0' && start[0] <= '9') return read_stg(file);
  TaskGraph graph;
  if (start[0] == '<') {
    kit::module_function<decltype(tessera_read_dax)>("graph_readers", "tessera_read_dax")(file,
                                                                                          graph);
  } else if (start[0] == '/' || (start.find('{') != start.npos &&
                                 std::string_view("dDgGsS").find(start[0]) != start.npos)) {
    kit::module_function<decltype(tessera_read_dot)>("graph_readers", "tessera_read_dot")(
        file, flops, graph);
  } else {
    const char* const where = start.data();
    file.fail(where, fmt::format("{} begins no graph in JSON, STG, DOT, DAX or WfFormat",
                                 io::excerpt(io::take_line(start))));
  }
  return graph;
}

TaskGraph read_file(const GraphSource& source) {
  const kit::Settings parameters = parse_parameters(
      source.name, {rate_option("bandwidth"), rate_option("flops")}, source.parameters);
  TaskGraph graph = is_trace(source.name)
                        ? graph_of(Trace(source.name))
                        : read_text(io::TextFile(source.name), flops_of(parameters));
  if (parameters.has("bandwidth")) {
    const double bandwidth = parameters.real("bandwidth");
    for (TaskGraph::Edge& edge : graph.edges) edge.cost += std::exchange(edge.bytes, 0) / bandwidth;
  }
  if (graph.tasks.empty()) throw Error(source.name + " holds no task");
  if (graph.name.empty()) graph.name = std::filesystem::path(source.name).filename();
  try {
    graph.validate();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", source.name, error.what()));
  }
  return graph;
}

}  // namespace

kit::Settings parse_parameters(const std::string& owner, const std::vector<kit::Option>& options,
                               std::string_view text) {
  kit::Settings settings(options);
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const std::string_view name = item.substr(0, item.find('='));
    const auto option = std::ranges::find(options, name, &kit::Option::name);
    if (option == options.end() || name == item) {
      throw OptionError(fmt::format("{} takes NAME=VALUE with the names {}, not '{}'", owner,
                                    kit::list_of(options, &kit::Option::name), item));
    }
    try {
      settings.set(name, item.substr(name.size() + 1));
    } catch (const OptionError& error) {  // It begins with the two dashes of an option.
      throw OptionError(fmt::format("{}: {}", owner, error.what() + 2));
    }
  }
  return settings;
}

kit::Option rate_option(const char* name) {
  return {.name = name, .type = kit::Option::Type::real, .range = kit::Range::above(0)};
}

double flops_of(const kit::Settings& parameters) {
  return parameters.has("flops") ? parameters.real("flops") : usual_flops;
}

/// A trace begins with a byte that no text does.
bool is_trace(const std::string& path) { return first_bytes(path, 1) == "\x89"; }

GraphSource::GraphSource(const std::string& text) : name(text) {
  if (const std::size_t colon = text.rfind(':'); colon != std::string::npos && !is_file(text)) {
    name = text.substr(0, colon);
    parameters = text.substr(colon + 1);
  }
  // A program called `stencil` in the working folder must not hide the generator: ./ names a file.
  generated = std::ranges::count(generator_names(), name) > 0;
  if (name == "-") name = "/dev/stdin";
}

TaskGraph load_graph(const std::string& text) {
  const GraphSource source(text);
  if (source.generated) {
    TaskGraph graph = generate(source.name, source.parameters);
    graph.name = text;
    return graph;
  }
  std::error_code error;
  if (source.name.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(source.name, error)) {
    throw OptionError(fmt::format("there is no file or generator '{}'; the generators are {}. {}",
                                  source.name, fmt::join(generator_names(), ", "),
                                  is_file(source.name + ".cpp")
                                      ? "For the policy, write " + source.name + ".cpp"
                                      : "The graph of an app or a program is a trace of its run"));
  }
  refuse_code(source.name);
  return read_file(source);
}

}  // namespace tessera::lab
