// Makes a study's runs, each in a process of its own.
#pragma once

#include "study.hpp"

namespace tessera::lab::compare {

/// By cell, why it has fewer runs than were planned.
using Failures = std::map<std::size_t, std::string>;

/// Makes the runs that the study still lacks. A cell that fails gets no more, and the rest go on.
Failures run_trials(Study& study, bool show_progress);

/// The seed that a repeat gives to graphs, policies, programs and noise. It is the same for each
/// contender, so that they can be compared repeat by repeat.
inline std::int64_t seed_of(const Request& request, int repeat) { return request.seed + repeat; }

}  // namespace tessera::lab::compare
