// Times one app under every bundled policy, and says how far `auto` is from the best. The policies
// take turns in one process, so that a GPU is started once. Each one's first result is checked.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <suite.hpp>
#include <tessera/runtime.hpp>
#include <tessera/scheduler.hpp>

#include "bench/harness/quiet_run.hpp"

namespace ts = tessera;

namespace {

constexpr const char* usage =
    "usage: bench-auto APP DEVICES ROUNDS [OPTION=VALUE | POLICY]...\n"
    "as in: bench-auto cholesky cuda 5 size=16384\n";

// A policy that takes this many times as long as the best is not run again.
constexpr double hopeless = 1.4;

struct Entrant {
  std::string policy;
  std::vector<double> seconds{};  ///< Sorted.
  [[nodiscard]] double median() const {
    return (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
  }
};

double seconds_for(const ts::kit::App& app, std::any& state, const ts::Options& options) {
  const auto& variant = app.variants.front();
  bench::QuietRun run(options);
  if (variant.warm_up) variant.warm_up(state, run.runtime());
  run.runtime().wait();
  const auto start = std::chrono::steady_clock::now();
  variant.run(state, run);
  run.runtime().wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void race(const ts::kit::App& app, const std::any& problem, const std::string& devices, int rounds,
          std::vector<Entrant>& entrants) {
  std::any reference = problem;
  double best = seconds_for(app, reference, {.scheduler = "auto", .devices = devices});
  std::any state;
  std::mt19937 random(1);
  for (int round = 0; round < rounds; ++round) {
    // A run can be slowed by the one before it.
    std::ranges::shuffle(entrants, random);
    for (Entrant& entrant : entrants) {
      if (round > 0 && entrant.policy != "auto" && entrant.seconds[0] > hopeless * best) continue;
      state = problem;
      const double seconds =
          seconds_for(app, state, {.scheduler = entrant.policy, .devices = devices});
      entrant.seconds.insert(std::ranges::upper_bound(entrant.seconds, seconds), seconds);
      best = std::min(best, seconds);
      if (round > 0) continue;
      const ts::kit::Difference difference =
          app.residual ? app.residual(state, problem) : app.compare(state, reference);
      if (difference) throw ts::Error(entrant.policy + ": " + *difference);
    }
  }
}

void measure(const std::vector<std::string>& words) {
  const std::vector<ts::kit::App> apps = ts::apps::suite();
  const auto app = std::ranges::find(apps, words[0], &ts::kit::App::name);
  if (app == apps.end()) throw ts::Error("there is no app " + words[0]);
  ts::kit::Settings settings(app->options);
  std::vector<Entrant> entrants{{"auto"}};
  for (const std::string& word : std::span(words).subspan(3)) {
    const std::size_t equals = word.find('=');
    if (equals < word.find(':')) {
      settings.set(word.substr(0, equals), word.substr(equals + 1));
    } else {
      entrants.push_back({word});
    }
  }
  if (entrants.size() == 1) {
    for (const ts::SchedulerInfo& info : ts::schedulers()) {
      if (info.name != "auto") entrants.push_back({info.name});
    }
  }
  race(*app, app->generate(settings), words[1], std::max(std::stoi(words[2]), 1), entrants);

  const double automatic = std::ranges::find(entrants, "auto", &Entrant::policy)->median();
  std::ranges::sort(entrants, {}, &Entrant::median);
  for (const Entrant& entrant : entrants) {
    std::printf("%-18s %8.4f s (%.4f to %.4f, %zu runs)\n", entrant.policy.c_str(),
                entrant.median(), entrant.seconds.front(), entrant.seconds.back(),
                entrant.seconds.size());
  }
  const double excess = 100 * (automatic / entrants[0].median() - 1);
  std::printf("auto is %.1f%% slower than the best (5%%: %s)\n", excess,
              excess <= 5 ? "ok" : "MISS");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs(usage, stderr);
    return 2;
  }
  try {
    measure({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench-auto: %s\n", error.what());
    return 1;
  }
}
