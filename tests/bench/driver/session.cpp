#include "bench/driver/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <system_error>
#include <utility>

#include "bench/driver/child.hpp"

namespace bench {

namespace fs = std::filesystem;

namespace {

fs::path make_scratch_folder() {
  std::string path = fs::temp_directory_path() / "tessera-bench-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path);
  }
  return path;
}

std::string program_of(const std::string& contender) {
  return fs::read_symlink("/proc/self/exe").parent_path() / ("bench-" + contender);
}

std::string cpus_argument(const Settings& settings) {
  return "cpus=" + std::to_string(settings.cpus);
}

/// The commands that start a contender. Where no tuning of a peer is the best for every shape,
/// each is run, and the better counts.
std::vector<Words> tunings_of(const std::string& contender) {
  const std::string program = program_of(contender);
  const std::string env = "/usr/bin/env";
  const std::string spinning = "OMP_WAIT_POLICY=active";
  if (contender == "gomp" || contender == "libomp") {
    return {{env, spinning, program}, {env, spinning, "OMP_PROC_BIND=true", program}};
  }
  if (contender == "taskflow") return {{program}, {program + "-pool"}};
  return {{program}};
}

}  // namespace

void Samples::add(std::size_t column, std::size_t tuning, const std::string& name, double value) {
  columns_[column].values[name][tuning].push_back(value);
}

Figures Samples::operator[](const std::string& name) const {
  Figures figures;
  for (const Column& column : columns_) {
    double& best = figures.emplace_back(absent);
    if (column.failed || !column.values.contains(name)) continue;
    for (const auto& [tuning, values] : column.values.at(name)) {
      // A percentage of the bound is the one figure of a peer's in which more is better.
      best = name == "percent" ? std::fmax(best, median(values)) : std::fmin(best, median(values));
    }
  }
  return figures;
}

Session::Session(Settings settings)
    : settings_(std::move(settings)), scratch_(make_scratch_folder()) {
  std::cout << settings_.cpus << " threads, on " << usable_cpus() << " usable CPUs.\n\n";
  for (const std::string& contender : settings_.contenders) {
    std::string about;
    if (!fs::exists(program_of(contender))) {
      std::cout << "- " << contender << " was not built\n";
    } else if (run({program_of(contender), "about", cpus_argument(settings_)}, about)) {
      std::cout << "- " << about;
      present_.push_back(contender);
    }
  }
}

Session::~Session() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

std::size_t Session::rounds_or(std::size_t usual) const {
  return settings_.rounds != 0 ? settings_.rounds : usual;
}

bool Session::has(const std::string& contender) const {
  return std::ranges::count(present_, contender) != 0;
}

bool Session::run(const Words& command, std::string& output) {
  Outcome outcome = run_child(command, settings_.timeout_seconds);
  output = std::move(outcome.output);
  if (outcome.failure.empty()) return true;
  ++failures_;
  std::cerr << "FAILED, " << outcome.failure << ':';
  for (const std::string& word : command) std::cerr << ' ' << word;
  std::cerr << '\n';
  return false;
}

void Session::sample(const Entry& entry, const Words& arguments, Samples& samples,
                     std::size_t column) {
  const fs::path trace = scratch_ / "trace";
  const std::vector<Words> tunings = tunings_of(entry.contender);
  for (std::size_t tuning = 0; tuning < tunings.size(); ++tuning) {
    Words command = tunings[tuning];
    command.push_back(cpus_argument(settings_));
    command.insert(command.end(), arguments.begin(), arguments.end());
    command.insert(command.end(), entry.arguments.begin(), entry.arguments.end());
    if (entry.traced) command.push_back("trace=" + trace.string());

    std::string output;
    if (!run(command, output)) return samples.fail(column);
    std::istringstream lines(output);
    std::string name;
    for (double value = 0; lines >> name >> value;) {
      samples.add(column, tuning, name, value);
      if (entry.traced && name == "tasks") {
        samples.add(column, tuning, "trace_bytes",
                    static_cast<double>(fs::file_size(trace)) / value);
      }
    }
    fs::remove(trace);
  }
}

std::vector<Samples> Session::collect(const std::vector<Entry>& entries,
                                      const std::vector<Words>& columns, std::size_t rounds) {
  std::vector<Samples> samples(entries.size(), Samples(columns.size()));
  for (std::size_t round = 0; round < rounds_or(rounds); ++round) {
    for (std::size_t column = 0; column < columns.size(); ++column) {
      for (std::size_t row = 0; row < entries.size(); ++row) {
        if (!has(entries[row].contender) || samples[row].failed(column)) continue;
        sample(entries[row], columns[column], samples[row], column);
      }
    }
  }
  return samples;
}

}  // namespace bench
