// Measures the policies that plan a whole graph: how short their schedules are, and how quickly
// they are made. Every schedule is checked.
#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <lab/graphs.hpp>
#include <sstream>

namespace ts = tessera;

namespace {

constexpr const char* usage =
    "usage: bench-plans random [SEEDS]   search against the best of heft, cpop and peft\n"
    "       bench-plans stg FOLDER       search and heft against the optima in FOLDER/optimal\n"
    "       bench-plans speed            heft on 100,000 tasks and 64 workers\n";

struct Outcome {
  double makespan;
  double seconds;  ///< Of the processor, for the whole simulation.
};

Outcome run(const ts::TaskGraph& graph, int workers, const std::string& policy) {
  const ts::Platform platform = ts::Platform::equal_workers(workers);
  const std::clock_t start = std::clock();
  const ts::Simulation result = ts::simulate(graph, platform, {.scheduler = policy});
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  if (const auto violation = ts::find_violation(graph, platform, result))
    throw ts::Error(policy + " on " + graph.name + ": " + *violation);
  return {result.makespan, seconds};
}

const char* verdict(bool met) { return met ? "ok" : "MISS"; }

void on_random_graphs(int seeds) {
  std::printf("| Tasks | Workers | ccr 0.2 | ccr 1 | ccr 5 |\n| --: | --: | --: | --: | --: |\n");
  double gains = 0;
  double longest = 0;
  int graphs = 0;
  for (const int tasks : {50, 100, 300}) {
    for (const int workers : {4, 8}) {
      std::printf("| %d | %d |", tasks, workers);
      for (const double ccr : {0.2, 1.0, 5.0}) {
        double gain = 0;
        for (int seed = 0; seed < seeds; ++seed) {
          std::ostringstream name;
          name << "random:tasks=" << tasks << ",workers=" << workers << ",ccr=" << ccr
               << ",seed=" << ++graphs;
          const ts::TaskGraph graph = ts::lab::load_graph(name.str());
          const double listed =
              std::min({run(graph, workers, "heft").makespan, run(graph, workers, "cpop").makespan,
                        run(graph, workers, "peft").makespan});
          const Outcome searched = run(graph, workers, "search");
          gain += 100 * (1 - searched.makespan / listed);
          longest = std::max(longest, searched.seconds);
        }
        std::printf(" %.1f%% |", gain / seeds);
        gains += gain;
      }
      std::printf("\n");
    }
  }
  std::printf("\nOn %d graphs search is %.1f%% shorter (at least 8%%: %s), in %.2f s at most.\n",
              graphs, gains / graphs, verdict(gains / graphs >= 8), longest);
}

/// The folder's optimal/*.csv have lines "file,workers,makespan". A fourth figure makes it a bound.
void on_known_optima(const std::filesystem::path& folder) {
  constexpr std::array policies{"heft", "search"};
  std::array<double, 2> excess{};
  std::array<int, 2> optimal{};
  double longest = 0;
  int cases = 0;
  for (const auto& table : std::filesystem::directory_iterator(folder / "optimal")) {
    std::ifstream lines(table.path());
    for (std::string line; std::getline(lines, line);) {
      if (std::ranges::count(line, ',') != 2) continue;
      const std::filesystem::path file = folder / line.substr(0, line.find(','));
      if (!std::filesystem::exists(file)) continue;
      const int workers = std::stoi(line.substr(line.find(',') + 1));
      const double optimum = std::stod(line.substr(line.rfind(',') + 1));
      const ts::TaskGraph graph = ts::lab::load_graph(file);
      for (std::size_t policy = 0; policy < policies.size(); ++policy) {
        const Outcome outcome = run(graph, workers, policies[policy]);
        if (outcome.makespan < optimum) throw ts::Error("shorter than the optimum: " + line);
        excess[policy] += 100 * (outcome.makespan / optimum - 1);
        optimal[policy] += outcome.makespan == optimum ? 1 : 0;
        longest = std::max(longest, outcome.seconds);
      }
      ++cases;
    }
  }
  if (cases == 0) throw ts::Error("no graph of " + folder.string() + " has a known optimum");
  for (std::size_t policy = 0; policy < policies.size(); ++policy) {
    std::printf("%-6s is %.3f%% over the optimum on average, and optimal in %d of %d cases.\n",
                policies[policy], excess[policy] / cases, optimal[policy], cases);
  }
  std::printf("At most half of heft's excess: %s. %.2f s at most (1 s: %s).\n",
              verdict(excess[1] <= excess[0] / 2), longest, verdict(longest <= 1));
}

void on_large_graphs() {
  constexpr int workers = 64;
  for (const char* name :
       {"random:tasks=100000,workers=64", "random:tasks=100000,workers=64,width=20,ccr=5",
        "random:tasks=100000,width=20000,ccr=0", "cholesky:tiles=84"}) {
    const ts::TaskGraph graph = ts::lab::load_graph(name);
    const double seconds = run(graph, workers, "heft").seconds;
    std::printf("%-46s %zu tasks, planned and simulated in %.2f s (2 s: %s)\n", name,
                graph.tasks.size(), seconds, verdict(seconds < 2));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string measure = argc > 1 ? argv[1] : "";
  try {
    if (measure == "random" && argc <= 3) {
      on_random_graphs(argc == 3 ? std::max(std::stoi(argv[2]), 1) : 3);
    } else if (measure == "stg" && argc == 3) {
      on_known_optima(argv[2]);
    } else if (measure == "speed" && argc == 2) {
      on_large_graphs();
    } else {
      std::fputs(usage, stderr);
      return 2;
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench-plans: %s\n", error.what());
    return 1;
  }
}
