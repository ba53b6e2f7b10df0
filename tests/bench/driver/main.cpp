// The benchmark's driver. It runs the contenders' programs, which lie beside it, and prints tables.
#include <getopt.h>

#include <algorithm>
#include <array>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "bench/driver/measures.hpp"
#include "bench/harness/shapes.hpp"

namespace bench {
namespace {

struct CommandLine {
  Settings settings;
  Words measures;
  bool help = false;
};

std::string joined(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ",") + word;
  return text;
}

/// The names between the commas of `list`, each of which has to be known.
Words choose(const std::string& what, const std::string& list, const Words& known) {
  Words chosen;
  std::istringstream names(list + ",");
  for (std::string name; std::getline(names, name, ',');) {
    if (std::ranges::count(known, name) == 0) {
      std::ostringstream message;
      message << "no " << what << " '" << name << "'; there are " << joined(known);
      throw std::invalid_argument(message.str());
    }
    chosen.push_back(name);
  }
  return chosen;
}

void print_help() {
  std::cout << R"(Usage: bench [OPTION]...
  --cpus N            threads for each contender (default: every usable CPU)
  --measures A,B      the tables to print (default: all)
  --contenders A,B    from )"
            << joined(all_contenders) << R"( (default: all that were built)
  --tasks N           tasks in a graph (default: 100000)
  --rounds N          processes behind each figure (default: 1 to 5, by measure)
  --timeout SECONDS   for each process (default: 60)

Measures:
)";
  for (const Measure& measure : all_measures()) {
    std::cout << "  " << std::left << std::setw(12) << measure.name << measure.description << '\n';
  }
}

CommandLine parse(int argc, char** argv) {
  const std::array<option, 8> options{{{"cpus", required_argument, nullptr, 'p'},
                                       {"measures", required_argument, nullptr, 'm'},
                                       {"contenders", required_argument, nullptr, 'c'},
                                       {"tasks", required_argument, nullptr, 'n'},
                                       {"rounds", required_argument, nullptr, 'r'},
                                       {"timeout", required_argument, nullptr, 't'},
                                       {"help", no_argument, nullptr, 'h'},
                                       {}}};
  Words measure_names;
  for (const Measure& measure : all_measures()) measure_names.push_back(measure.name);
  CommandLine line{{}, measure_names};
  for (int code = 0; (code = getopt_long(argc, argv, "h", options.data(), nullptr)) != -1;) {
    switch (code) {
      case 'p':
        line.settings.cpus = static_cast<int>(parse_count("--cpus", optarg, most_cpus));
        break;
      case 'm':
        line.measures = choose("measure", optarg, measure_names);
        break;
      case 'c':
        line.settings.contenders = choose("contender", optarg, all_contenders);
        break;
      case 'n':
        line.settings.tasks = parse_count("--tasks", optarg, most_tasks);
        break;
      case 'r':
        line.settings.rounds = parse_count("--rounds", optarg, 1000);
        break;
      case 't':
        line.settings.timeout_seconds = parse_count("--timeout", optarg, 86'400);
        break;
      case 'h':
        line.help = true;
        break;
      default:
        throw std::invalid_argument("--help lists the options");
    }
  }
  if (optind < argc) {
    throw std::invalid_argument("unexpected '" + std::string(argv[optind]) + "'; see --help");
  }
  return line;
}

int run(const CommandLine& line) {
  if (line.help) {
    print_help();
    return 0;
  }
  Session session(line.settings);
  std::ostringstream seconds;
  seconds << std::fixed << std::setprecision(1);
  for (const std::string& name : line.measures) {
    const Measure& measure = *std::ranges::find(all_measures(), name, &Measure::name);
    seconds << ' ' << name << ' ' << time_ns([&] { measure.print(session); }) / 1e9;
  }
  std::cout << "\nTargets: " << session.tally().met << " met, " << session.tally().missed
            << " missed. Failed runs: " << session.failures() << ".\nSeconds:" << seconds.str()
            << '\n';
  return session.failures() == 0 ? 0 : 1;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(bench::parse(argc, argv));
  } catch (const std::invalid_argument& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
