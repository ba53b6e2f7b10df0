// Traces with set times.
#pragma once

#include <cmath>
#include <random>

#include "sketch.hpp"

namespace tessera::testing {

inline constexpr std::int64_t us = 1000;

inline long ns(double seconds) { return std::lround(seconds * 1e9); }

/// Adds the next task of the program.
inline void submit_at(Sketch& sketch, std::int64_t submitted, std::string_view name, int worker,
                      std::int64_t started, std::int64_t ended,
                      const std::vector<TracedUse>& uses = {}) {
  sketch.add({.name = name,
              .sequence = sketch.sequence++,
              .worker = worker,
              .submitted = submitted,
              .started = started,
              .ended = ended},
             uses);
}

/// Nested tasks, pauses, transfers and every mode, at times that no real run need have.
inline Trace random_trace(unsigned seed, unsigned tasks, std::int64_t length) {
  std::mt19937_64 random(seed);
  const auto time = [&] { return static_cast<std::int64_t>(random() % length); };
  Sketch sketch;
  sketch.writer.lane(0).add(TracedStore{0, "grid", "grid", 8, {10, 1, 1}, {4, 1, 1}});
  const auto some_use = [&] {
    const Mode mode = random() % 4 != 0 ? Mode::read : static_cast<Mode>(random() % 4);
    return use(mode, random() % 3, random() % 3);
  };
  for (unsigned i = 0; i < tasks; ++i) {
    const std::int64_t started = time();
    const int worker = static_cast<int>(random() % 3);
    sketch.add({.name = i % 3 == 0 ? "a" : "b",
                .scope = random() % 4 != 0 ? 0 : random() % (i + 1),
                .sequence = i,
                .child_scope = i + 1,
                .outcome = random() % 20 == 0 ? Trace::Outcome::cancelled : Trace::Outcome::done,
                .worker = worker,
                .stream = worker == Sketch::gpu ? static_cast<int>(random() % 2) : 0,
                .submitted = time(),
                .started = started,
                .ended = started + 2 * time() / tasks},
               {some_use(), some_use()});
    if (i % 4 != 0) continue;
    sketch.writer.lane(0).add(
        TracedPause{i + 1, started + time() / tasks / 2, started + time() / tasks});
    const std::int64_t sent = time();
    sketch.writer.lane(0).add(
        TracedTransfer{random() % 3, 0, 0, 1, 32, sent, sent + time() / tasks});
  }
  return sketch.finish();
}

}  // namespace tessera::testing
