#include "bench/harness/harness.hpp"

#include <iostream>
#include <stdexcept>

namespace bench {
namespace {

// More runs steady the median, but the whole benchmark starts several hundred processes.
constexpr std::size_t most_runs = 9;
constexpr double enough_ns = 50e6;

void set(Request& request, const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  const std::string value = word.substr(equals + 1);
  if (equals == std::string::npos) {
    request.measure = word;
  } else if (name == "shape") {
    request.shape = value;
  } else if (name == "mode") {
    if (value != "replay" && value != "async" && value != "values") {
      throw std::invalid_argument("no mode '" + value + "'; there are replay, async and values");
    }
    request.mode = value;
  } else if (name == "cpus") {
    request.cpus = static_cast<int>(parse_count(name, value, most_cpus));
  } else if (name == "tasks") {
    request.tasks = parse_count(name, value, most_tasks);
  } else if (name == "runs") {
    request.runs = parse_count(name, value, 1'000'000);
  } else if (name == "millions") {
    request.millions = parse_count(name, value, 1'000'000);
  } else if (name == "scheduler") {
    request.scheduler = value;
  } else if (name == "trace") {
    request.trace = value;
  } else {
    throw std::invalid_argument("no setting '" + name + "'; see docs/benchmarks.md");
  }
}

}  // namespace

double median_of_runs(const Request& request, const std::function<double()>& timed_run) {
  timed_run();
  std::vector<double> samples;
  double spent_ns = 0;
  while (request.runs != 0 ? samples.size() < request.runs
                           : samples.size() < most_runs && spent_ns < enough_ns) {
    spent_ns += samples.emplace_back(timed_run());
  }
  return median(samples);
}

void check(Runner& runner, std::span<const std::uint64_t> expected) {
  for (std::size_t cell = 0; cell < expected.size(); ++cell) {
    if (runner.value(cell) != expected[cell]) {
      throw std::runtime_error("wrong result: cell " + std::to_string(cell) +
                               " differs from the sequential order's");
    }
  }
}

void report(std::string_view name, double value) { std::cout << name << ' ' << value << '\n'; }

int serve(int argc, char** argv, void (*program)(const Request&)) {
  try {
    Request request;
    for (const char* word : std::span(argv, argc).subspan(1)) set(request, word);
    program(request);
    return 0;
  } catch (const std::invalid_argument& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace bench
